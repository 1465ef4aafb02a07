"""The worker's JAX support."""
