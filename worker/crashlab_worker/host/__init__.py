"""The machine's resources: the sandbox backend, memory, GPUs and warm sandboxes."""
