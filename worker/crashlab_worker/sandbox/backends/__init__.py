"""The Docker and bubblewrap implementations of `SandboxBackend`."""
