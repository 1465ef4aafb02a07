"""The layout of JAX's repository. XLA is in another, at a commit that no wheel records."""

from functools import partial

from crashlab.patterns.source_layout import SourceLayout, format_release_tag

SOURCE_LAYOUT = SourceLayout(
    repository_url="https://github.com/jax-ml/jax",
    get_tag=partial(format_release_tag, "jax-v"),
    path_rules=((r"(?:\./)?(jaxlib/.+)", r"\1"),),
    native_package="jaxlib",
)
