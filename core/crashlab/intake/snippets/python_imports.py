"""The imports that snippets conventionally omit, and the distributions that provide modules."""

import json
import re
import sys
from functools import cache
from pathlib import Path

from crashlab.frameworks.registry import list_report_rules
from crashlab.languages.python.imports import build_from_imports, build_imports
from crashlab.patterns.report_rules import ReportRules
from crashlab.runtimes.python.packages import normalize_package_name

_COMMON_IMPORTS = {
    **build_imports("numpy scipy os sys gc io re time math random copy json pickle tempfile"),
    **build_imports("itertools functools threading multiprocessing faulthandler warnings"),
    **build_imports(
        "argparse base64 collections contextlib csv ctypes glob logging shutil subprocess unittest"
    ),
    **build_imports("cv2 h5py requests pytest"),
    "plt": "import matplotlib.pyplot as plt",
    **build_from_imports("PIL", "Image"),
    **build_from_imports("tqdm", "tqdm"),
    **build_from_imports("pathlib", "Path"),
    **build_from_imports("copy", "deepcopy"),
    **build_from_imports("io", "BytesIO"),
    **build_from_imports("dataclasses", "dataclass"),
    **build_from_imports("concurrent.futures", "ThreadPoolExecutor"),
    "np": "import numpy as np",
    "pd": "import pandas as pd",
    **build_from_imports("typing", "Any Callable Dict List Sequence Optional Tuple Union"),
    **build_from_imports("collections", "OrderedDict defaultdict namedtuple"),
    **build_from_imports("functools", "partial"),
}
# `scripts/update-import-table` generates this file from marimo's table.
_TABLE_PATH = Path(__file__).with_name("import_table") / "distributions.json"
# The modules that the table lacks, or maps to a build that needs a display.
_DISTRIBUTION_OVERRIDES = {
    "absl": "absl-py",
    "cv2": "opencv-python-headless",
    "faiss": "faiss-cpu",
    "haiku": "dm-haiku",
    "mpl_toolkits": "matplotlib",
    "open_clip": "open-clip-torch",
    "orbax": "orbax-checkpoint",
    "pkg_resources": "setuptools",
    "pyro": "pyro-ppl",
    "sonnet": "dm-sonnet",
    "whisper": "openai-whisper",
}
# These were in the standard library of the older Python versions that reports come from.
_REMOVED_STDLIB_MODULES = """
    aifc asynchat asyncore audioop binhex cgi cgitb chunk crypt distutils dummy_threading formatter
    imghdr imp lib2to3 macpath mailcap msilib nis nntplib ossaudiodev parser pipes smtpd sndhdr spwd
    sre_compile sre_constants sre_parse sunau symbol telnetlib uu xdrlib
"""
# Typical names of the reporter's own modules. A package with such a name would be unrelated, untrusted code.
_LOCAL_MODULE_NAME = re.compile(
    r"app|args|base|common|constants|core|data|dataloader|engine|layers|lib|loss(?:es)?|main|options|settings"
    r"|src|tools|train(?:er)?|(?:my|custom|your)\w*|(?:module|net|network|test)s?"
    r"|agents?|demo|examples?|functional|output|path|scratch|solution|utilities|validate|version|workflow"
    r"|(?:\w*_)?(?:util|helper|model|config|loader)s?|(?:\w*_)?dataset"
)


def find_conventional_import(name: str, rules: ReportRules) -> str | None:
    """Return the statement that conventionally imports `name` in a report about the framework of `rules`."""
    client_import = f"import {name}" if name in rules.client_modules else None
    return rules.own_imports.get(name) or _collect_shared_imports().get(name) or client_import


@cache
def _collect_shared_imports() -> dict[str, str]:
    imports = dict(_COMMON_IMPORTS)
    for rules in list_report_rules():
        imports |= rules.shared_imports
    return imports


def is_stdlib_module(module: str) -> bool:
    return module in sys.stdlib_module_names or module in _REMOVED_STDLIB_MODULES.split()


def find_distribution(module: str) -> str | None:
    """Return the distribution that provides `module`, or None if it is probably a local file."""
    if _LOCAL_MODULE_NAME.fullmatch(module):
        return None
    if distribution := _DISTRIBUTION_OVERRIDES.get(module) or _load_distributions().get(module):
        return normalize_package_name(distribution)
    is_conventional_name = module.isascii() and module.islower() and module[0] != "_" and module[-1] != "_"
    return module.replace("_", "-") if is_conventional_name else None


@cache
def _load_distributions() -> dict[str, str]:
    return dict(json.loads(_TABLE_PATH.read_bytes())["distributions"])
