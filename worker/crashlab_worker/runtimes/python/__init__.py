"""The Python runtime: release resolution, environments, script analysis and the sandbox runner."""
