"""Patterns that identify JAX, its version and its build in a report."""

import re

from crashlab.domain.case import Device
from crashlab.languages.python.imports import build_from_imports, build_imports
from crashlab.patterns.report_rules import ReleaseMarker, ReportedRelease, ReportRules
from crashlab.patterns.report_text import ReportText, compile_alternatives
from crashlab.runtimes.python.reported_versions import build_release_reader

_read_jax_release = build_release_reader("jax", "jax", r"jax-v")
_read_jaxlib_release = build_release_reader(
    "jaxlib", r"jaxlib jax[-_]cuda1\d[-_](?:plugin|pjrt)", r"jaxlib-v"
)
# Matches a bare version number in JAX's older issue form.
_FORM_ANSWER = re.compile(r"jax/jaxlib version are you using\?\s{1,8}v?(\d\.\d{1,2}\.\d{1,3})")
_CUDA_PLUGIN = re.compile(r"jax(?:[-_]|\[|_plugins[./\\]xla_)(cuda1[23])")


def _read_release(report_text: ReportText, device: Device | None) -> ReportedRelease:
    """Read the jax version, or else the jaxlib version, which is usually equal."""
    version = (
        _read_jax_release(report_text, device).version or _read_jaxlib_release(report_text, device).version
    )
    if form_field := report_text.find(_FORM_ANSWER):
        version = form_field[1]
    plugin = report_text.find(_CUDA_PLUGIN) if device == "cuda" else None
    # A local label, as in 0.4.23+cuda12.cudnn89, belongs to jaxlib's wheel.
    return ReportedRelease(version and version.partition("+")[0], plugin[1] if plugin else None)


RULES = ReportRules(
    name="jax",
    language="python",
    failure=compile_alternatives(
        r"jax[/\\]{1,2}(?:_src|interpreters|experimental)[/\\]|jaxlib[/\\]|jaxlib\.(?:xla_extension|_jax)",
        r"jaxruntimeerror|jax\.errors\.|libjax_common|xla_cuda_plugin|jax has removed its internal frames",
        r"jax::(?<!\wjax::)|xlaruntimeerror",
    ),
    use=compile_alternatives(
        r"import (?:jax|flax|optax|equinox|haiku|numpyro|diffrax)\b|from (?:jax|flax|optax|equinox|numpyro)\b",
        r"jax\.(?<!\wjax\.)(?:jit|numpy|lax|random|grad|vmap|pmap)|jnp\.\w|\njaxlib: +\d",
    ),
    mention=compile_alternatives(r"jax(?<!\wjax)(?:lib)?\b(?![-.](?:rs|ws|rpc)\b)|flax\b"),
    read_release=_read_release,
    release_markers=(
        ReleaseMarker(r"jaxlib\.xla_extension", None, "0.6.1"),
        ReleaseMarker(r"jaxlib\._jax\b", "0.6.1"),
        ReleaseMarker(r"jaxruntimeerror", "0.4.34"),
        ReleaseMarker(r"external/org_tensorflow/", None, "0.4.7"),
        ReleaseMarker(r"jax has removed its internal frames", "0.4.14"),
    ),
    version_command='python -c "import jax; jax.print_environment_info()"',
    model_request="a short script that calls the failing function on `jax.random` data",
    model_command="print({})",
    print_command="print({})",
    shape_command="print(x.shape, x.dtype)",
    framework_modules=frozenset({"jax", "jaxlib"}),
    client_modules=frozenset(
        {
            "flax",
            "optax",
            "equinox",
            "haiku",
            "chex",
            "numpyro",
            "diffrax",
            "lineax",
            "optimistix",
            "blackjax",
        }
    ),
    keywords=("import jax", "jaxlib", "jax:"),
    variable_prefixes=("JAX_", "XLA_"),
    shared_imports={**build_imports("jax"), "jnp": "import jax.numpy as jnp"},
    own_imports={
        **build_imports("flax optax chex"),
        **build_from_imports(
            "jax", "lax random jit grad vmap pmap value_and_grad jacfwd jacrev hessian jvp vjp"
        ),
        **build_from_imports("jax.sharding", "Mesh NamedSharding PartitionSpec"),
        **build_from_imports("flax", "nnx"),
        "P": "from jax.sharding import PartitionSpec as P",
        "eqx": "import equinox as eqx",
        "jr": "import jax.random as jr",
        "jsp": "import jax.scipy as jsp",
        "sp": "import jax.scipy as sp",
        "nn": "import flax.linen as nn",
        "pl": "from jax.experimental import pallas as pl",
    },
)
