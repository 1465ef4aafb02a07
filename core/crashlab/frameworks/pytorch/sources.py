"""The layout of PyTorch's repository."""

from functools import partial

from crashlab.patterns.source_layout import SourceLayout, format_release_tag

# A path without this prefix is relative to the build directory, so its file is generated.
_ROOT = r"(?:.*\.\.|.*/pytorch)/"

SOURCE_LAYOUT = SourceLayout(
    repository_url="https://github.com/pytorch/pytorch",
    get_tag=partial(format_release_tag, "v"),
    path_rules=(
        # Each CPU kernel is compiled from one copy per instruction set.
        (rf"(?:{_ROOT}build/)?(aten/src/.+\.cpp)\.[A-Z0-9]+\.cpp", r"\1"),
        (rf"{_ROOT}((?:aten/src|c10|caffe2|torch/csrc)/.+)", r"\1"),
    ),
)
