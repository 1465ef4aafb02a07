"""The layout of ONNX Runtime's repository."""

from functools import partial

from crashlab.patterns.source_layout import SourceLayout, format_release_tag

SOURCE_LAYOUT = SourceLayout(
    repository_url="https://github.com/microsoft/onnxruntime",
    get_tag=partial(format_release_tag, "v"),
    # The checkout directories of the Linux and the Windows build.
    path_rules=((r"(?:.*/onnxruntime_src|.*/_work/\d+/s)/((?:include/)?onnxruntime/.+)", r"\1"),),
)
