"""Extracts function names from mangled and demangled C++ symbols."""

import re
from collections.abc import Iterator

_ANONYMOUS_NAMESPACE = re.compile(r"\(anonymous namespace\)::|`anonymous[ -]namespace'::|\{anonymous\}::")
# A name's length, a literal of a built-in or an enumerated type, a reference to an earlier type, or one letter.
_MANGLED_TOKEN = re.compile(
    r"(?P<length>[0-9]{1,3})|L(?:\d{0,3}[a-z_]{1,80}|S[0-9A-Z]{0,3}_|N\w{1,120}?E)n?\d+E|[ST][0-9A-Z]{0,3}_|[A-Za-z]"
)
# The end of the function that defines a lambda, and its closure type: as GCC, gdb and Clang print it, or MSVC.
_CLOSURE = r"(?<=\))(?: const)?::(?:\{lambda|<lambda|'lambda|\$_\d)|'?::(?:__l\d+|`\d+')::"
_DEMANGLED_TOKEN = re.compile(
    rf"(?P<closure>{_CLOSURE})|operator ?(?:->|<<|>>|[<>]=?)"
    r"|(?P<name>(?:::)?[A-Za-z_~]\w*)|(?P<open>[<(])|(?P<close>[>)])"
)
_MAX_ENCLOSING_FUNCTIONS = 16


def read_function_name(symbol: str) -> str | None:
    """Return the qualified name in `symbol`, without its return type, template arguments, parameters and offset."""
    symbol = _ANONYMOUS_NAMESPACE.sub("", demangle_name(symbol))
    depth, top_level_parts = 0, []
    for part in re.split(r"([<>])", symbol):
        depth += (part == "<") - (part == ">")
        if depth == 0 and part != ">":
            top_level_parts.append(part)
    tokens = re.split(r"[(+\[.@$]", "".join(top_level_parts), maxsplit=1)[0].split()
    return tokens[-1] if tokens and re.fullmatch(r"[A-Za-z_][\w:~]*", tokens[-1]) else None


def find_lambda_owners(symbol: str) -> list[str]:
    """Return the functions that define the lambdas in `symbol`, innermost first."""
    if symbol.startswith("_Z"):
        return list(_find_mangled_lambda_owners(symbol))[::-1]
    owners = []
    # The last qualified name at each level of brackets.
    names = [""]
    for token in _DEMANGLED_TOKEN.finditer(_ANONYMOUS_NAMESPACE.sub("", symbol)):
        if token["closure"]:
            owners.append(names[-1])
            if token[0].endswith("<lambda"):
                names.append("")
        elif name := token["name"]:
            names[-1] = names[-1] + name if name.startswith("::") else name
        elif token["open"]:
            names.append("")
        elif token["close"] and len(names) > 1:
            names.pop()
    return [owner for owner in owners if re.match(r"[A-Za-z_]", owner)]


def demangle_name(symbol: str) -> str:
    """Return the qualified name in the Itanium `symbol`, followed by the names in its template arguments."""
    prefix = re.match(r"_Z+(?:NK?|L)?(St)?", symbol)
    if not prefix:
        return symbol
    names = ["std"] if prefix[1] else []
    arguments: list[str] = []
    position, depth = prefix.end(), 0
    while token := _MANGLED_TOKEN.match(symbol, position):
        position = token.end()
        if token["length"]:
            position += int(token["length"])
            if not (name := symbol[token.end() : position]).startswith("_GLOBAL__N"):
                (arguments if depth else names).append(name)
        elif depth or token[0] == "I":
            depth += (token[0] in ("I", "N", "J", "F", "X")) - (token[0] == "E")
        elif token[0] != "L":  # L marks internal linkage.
            names += ["operator"] if names and symbol.startswith("cl", token.start()) else []
            break
        if "N" not in prefix[0] and not depth and not symbol.startswith("I", position):
            break
    return f"{'::'.join(names)}<{'::'.join(arguments)}>" if names else symbol


def _find_mangled_lambda_owners(symbol: str) -> Iterator[str]:
    """Yield the functions that enclose a local type in `symbol`. In the Itanium ABI, `Z` introduces each."""
    first_name = re.match(r"_Z+NK?(\d{1,3})", symbol)
    # `S_` refers to the symbol's first name.
    namespace = first_name and symbol[first_name.start(1) : first_name.end() + int(first_name[1])]
    position, function_count = len("_Z"), 0
    while position < len(symbol) and function_count < _MAX_ENCLOSING_FUNCTIONS:
        token = _MANGLED_TOKEN.match(symbol, position)
        position = token.end() + int(token["length"] or 0) if token else position + 1
        if token and token[0] == "Z":
            function_count += 1
            encoding = symbol[position:]
            if namespace:
                encoding = re.sub(r"^(NK?)S_", lambda match: match[1] + namespace, encoding)
            if (name := read_function_name(f"_Z{encoding}")) and not name.startswith("_Z"):
                yield name
