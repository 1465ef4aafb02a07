"""The grammar for reducing Java scripts."""

from crashlab.languages.java.names import analyze_names
from crashlab.languages.java.parser import parse_java
from crashlab_worker.reduction.statements import ScriptGrammar

JAVA_GRAMMAR = ScriptGrammar(
    parse=parse_java,
    find_unbound_names=lambda code: analyze_names(code).required,
    block_types=frozenset({"program", "block", "class_body", "constructor_body"}),
    wrapper_types=frozenset(
        f"{keyword}_statement"
        for keyword in ("for", "enhanced_for", "while", "do", "if", "try", "try_with_resources")
    ),
)
