"""Lists the modules and attributes that Python code refers to."""

import ast

from crashlab.languages.python.ast_parser import get_dotted_path, parse_python_ast


def list_python_api_uses(code: str) -> list[str]:
    """Return each imported name, and each attribute of one, with its alias resolved: `torch.nn.functional.relu`."""
    tree = parse_python_ast(code)
    nodes = list(ast.walk(tree)) if tree else []
    aliases: dict[str, str] = {}
    uses = []
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                root = alias.name.partition(".")[0]
                aliases[alias.asname or root] = alias.name if alias.asname else root
                uses.append(alias.name)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            for alias in node.names:
                aliases[alias.asname or alias.name] = name = f"{node.module}.{alias.name}".removesuffix(".*")
                uses.append(name)
    inner_nodes = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    for node in nodes:
        if isinstance(node, ast.Attribute) and node not in inner_nodes:
            root, *attributes = get_dotted_path(node) or [""]
            if root in aliases:
                uses.append(".".join([aliases[root], *attributes]))
    return list(dict.fromkeys(uses))
