"""Replaces the imports of packages that only log or plot, or that cannot be installed, with mocks."""

import ast
import re

from crashlab.intake.snippets.python_imports import find_distribution
from crashlab.runtimes.python.packages import get_package_name
from crashlab_worker.runtimes.completion import Stub
from crashlab_worker.runtimes.python.completion.resources.context import ResourceContext

# Clients of a remote service, which cannot work without a network.
_SERVICE_MODULE = re.compile(
    r"(?:wandb|mlflow|comet_ml|neptune|clearml|visdom|swanlab|sentry_sdk|google\.colab)(?:\..+)?"
)
# Logging and plotting modules that work offline. Their native libraries may contribute to a crash, so they are
# mocked only after they fail.
_OUTPUT_MODULE = re.compile(
    r"matplotlib|seaborn|plotly|tensorboard[X]?|loguru|termcolor|colorama|IPython|torchsummary|torchinfo|pydot"
    r"|graphviz|netron|icecream|coloredlogs"
)


def is_output_module(module: str) -> bool:
    return bool(_OUTPUT_MODULE.fullmatch(module))


def add_mocked_imports(context: ResourceContext) -> set[str]:
    """Bind the names of each mocked import to a mock. Return the top-level modules that were mocked."""
    mocked_modules = set()
    for node in context.index.nodes:
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
        aliases = [alias for alias in node.names if _is_mocked(context, prefix + alias.name)]
        if not aliases:
            continue
        kept_aliases = [ast.unparse(alias) for alias in node.names if alias not in aliases]
        names = [alias.asname or alias.name.partition(".")[0] for alias in aliases if alias.name != "*"]
        keyword = f"from {prefix[:-1]} import" if prefix else "import"
        statements = [f"{keyword} {', '.join(kept_aliases)}"] * bool(kept_aliases)
        statements += ["from unittest.mock import MagicMock", *(f"{name} = MagicMock()" for name in names)]
        context.replace_node(node, "; ".join(statements))
        for module in dict.fromkeys((prefix + alias.name).partition(".")[0] for alias in aliases):
            mocked_modules.add(module)
            evidence = (
                "it cannot be imported" if module in context.plan.mocked_modules else "it needs a network"
            )
            context.add_stub(Stub(module, "a mock", evidence))
    return mocked_modules


def _is_mocked(context: ResourceContext, path: str) -> bool:
    module = path.partition(".")[0]
    if any(f"/{module}/" in (frame.file or "").replace("\\", "/") for frame in context.facts.frames):
        return False
    return bool(_SERVICE_MODULE.fullmatch(path)) or module in context.plan.mocked_modules


def list_packages(context: ResourceContext, mocked_modules: set[str]) -> list[str]:
    """Return the case's packages with those that the plan adds, and without those of `mocked_modules`."""
    removed_names = {get_package_name(find_distribution(module) or module) for module in mocked_modules}
    packages = dict.fromkeys((*context.submission.case.packages, *context.plan.added_packages))
    for package in context.plan.added_packages:
        context.add_stub(Stub(package, "installed", "a library imports it", "edit"))
    return [package for package in packages if get_package_name(package) not in removed_names]
