"""Terminal output, the `--out` directory and exit codes."""
