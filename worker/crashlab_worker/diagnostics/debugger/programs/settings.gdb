# The settings that every use of gdb needs, so that the program behaves as it does in a trial.
set pagination off
set confirm off
set auto-load off
set debuginfod enabled off
set disable-randomization off
set print thread-events off
set print inferior-events off
unset environment LINES
unset environment COLUMNS
# Symbols take seconds to load, so only those of the libraries on the stack are loaded, after the crash.
set auto-solib-add off
handle all nostop noprint pass
