"""The part of the runner that knows JAX. It must stay valid on Python 3.6."""
