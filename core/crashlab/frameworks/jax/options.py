"""The `settings` of a JAX case."""

from crashlab.runtimes.python.options import PythonOptions


class JaxOptions(PythonOptions):
    x64: bool | None = None
    # False disables every jax.jit. True also compiles an op as one function.
    jit: bool | None = None
