"""The layout of DL4J's repository, which has libnd4j from 1.0.0-beta2."""

import re

from crashlab.patterns.source_layout import SourceLayout

_TAGS = {
    **{f"1.0.0-beta{number}": f"_old/deeplearning4j-1.0.0-beta{number}" for number in (2, 3, 4)},
    **{f"1.0.0-beta{number}": f"deeplearning4j-1.0.0-beta{number}" for number in (5, 6, 7)},
    **{version: version for version in ("1.0.0-M1", "1.0.0-M1.1", "1.0.0-M2", "1.0.0-M2.1")},
}
# The helpers that some release has outside helpers/cpu/, and the numbered files that the build generates.
_OTHER_HELPER_FILE = re.compile(
    r"(?:biDiagonalUp|choose|compression|ctcBeam|gru|hhColPivQR|hhSequence|householder|jacobiSVD|knn_mindistance"
    r"|listdiff|lstm|lstmLayer|multiUnique|rnn|sparse_to_dense|sqrtm|svd|threshold|unique|where"
    r"|[A-Z]\w+|\w+_\d+)\.cpp"
)


def _find_helper_path(file_name: str, function: str) -> str | None:
    is_cpu_helper = re.match(r"(?:sd|nd4j)::ops::helpers::", function) and not _OTHER_HELPER_FILE.fullmatch(
        file_name
    )
    return f"libnd4j/include/ops/declarable/helpers/cpu/{file_name}" if is_cpu_helper else None


SOURCE_LAYOUT = SourceLayout(
    repository_url="https://github.com/deeplearning4j/deeplearning4j",
    get_tag=_TAGS.get,
    path_rules=((r".*/(libnd4j/(?:include|blas)/(?!.*/compilation_units/).+)", r"\1"),),
    find_path_by_function=_find_helper_path,
)
