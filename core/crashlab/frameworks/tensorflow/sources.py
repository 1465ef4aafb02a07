"""The layout of TensorFlow's repository."""

from functools import partial

from crashlab.patterns.source_layout import SourceLayout, format_release_tag

SOURCE_LAYOUT = SourceLayout(
    repository_url="https://github.com/tensorflow/tensorflow",
    get_tag=partial(format_release_tag, "v"),
    path_rules=(
        (r"(?:\./)?(tensorflow/.+)", r"\1"),
        # From 2.15, XLA and TSL are vendored as separate Bazel repositories.
        (r"external/local_xla/(xla/.+)", r"third_party/xla/\1"),
        (r"external/local_tsl/(tsl/.+)", r"third_party/xla/third_party/tsl/\1"),
    ),
)
