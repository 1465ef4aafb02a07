#!/bin/sh
# Creates the Wine prefix that every trial starts from, in WINEPREFIX.
set -eu
# Wine does not create a prefix inside a directory that root owns.
mkdir "$WINEPREFIX"
wine winecfg -v win10
# The registry is written when wineserver exits.
wineserver --wait
test -s "$WINEPREFIX/system.reg"
