"""The client of a debug session: the user's end of gdb's console, and the core file."""
