"""`OperationTable`: how a framework's ops and layers are called."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


class OperationSignature(NamedTuple):
    # Matches the whole unqualified name.
    pattern: str
    namespace: str
    # Separated by spaces: `name` is positional, `name=` a keyword, and `name?` a keyword that is passed only if the
    # report states it. For a layer, `|` separates those of the constructor from those of the call. `[a,b]` is a
    # positional tensor, or a tuple of tensors, that is passed only if the report states another shape.
    parameters: str


@dataclass(frozen=True, kw_only=True)
class OperationTable:
    # The import statements that `namespaces`, `signatures` and the toolkit's tensors need.
    imports: tuple[str, ...]
    # Maps each prefix that a report's qualified name may have to its expansion.
    aliases: Sequence[tuple[str, str]]
    signatures: Sequence[OperationSignature]
    # The namespaces to search for a function or layer that `signatures` lacks, most likely first.
    function_namespaces: tuple[str, ...]
    layer_namespaces: tuple[str, ...] = ()
    # A namespace whose functions accept only keywords and are named like classes.
    keyword_namespace: str | None = None
    # Statements around `{call}` that also compute its gradient with respect to `{input}`.
    gradient_format: str | None = None
    # Converts the weights of `{layer}` to the floating-point type `{dtype}` of its input.
    layer_conversion_format: str | None = None

    # Pairs of a pattern for a report that describes the use of a model, and a statement that does so with `model`.
    model_statements: Sequence[tuple[str, str]] = ()

    def find_signature(self, name: str) -> OperationSignature | None:
        return next(
            (signature for signature in self.signatures if re.fullmatch(signature.pattern, name)), None
        )

    def expand_alias(self, name: str) -> str | None:
        """Return the qualified `name` with its root expanded, or None if the root is not the framework's."""
        root, separator, rest = name.partition(".")
        return next((f"{path}.{rest}" for alias, path in self.aliases if alias == root and separator), None)
