"""The programs of a debug session that run in the sandbox. They import only `gdb` and the standard library."""
