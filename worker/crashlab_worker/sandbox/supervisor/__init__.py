"""PID 1 of a sandbox. It starts for every run, so it imports only a few standard library modules."""
