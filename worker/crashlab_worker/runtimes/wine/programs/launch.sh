#!/bin/sh
# launch.sh TEMPLATE PROGRAM [ARGUMENT...]
# Wine needs a writable prefix that the user owns. A full copy would use 700 MB of the memory limit, so its files are symbolic links.
set -eu
template=$1
shift
if ! test -d "$WINEPREFIX"; then
    mkdir "$WINEPREFIX" "$WINEPREFIX/dosdevices"
    cp "$template"/*.reg "$WINEPREFIX"
    cp --recursive --symbolic-link "$template/drive_c" "$WINEPREFIX"
    ln -s ../drive_c "$WINEPREFIX/dosdevices/c:"
    ln -s / "$WINEPREFIX/dosdevices/z:"
    echo disable >"$WINEPREFIX/.update-timestamp"
fi
CRASHLAB_STARTED=$(date +%s.%N) exec wine "$@"
