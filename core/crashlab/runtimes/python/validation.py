"""Validation shared by all Python cases."""

import re
from pathlib import PurePosixPath

from crashlab.domain.case import Case, Op
from crashlab.domain.submission import Submission
from crashlab.primitives.errors import InvalidInputError
from crashlab.runtimes.python.options import PythonOptions
from crashlab.runtimes.python.packages import get_package_name, normalize_requirement
from crashlab.runtimes.python.releases import DistributionInfo


def get_model_suffix(case: Case) -> str | None:
    return PurePosixPath(case.model).suffix.lower() if isinstance(case.model, str) else None


def validate_op(op: Op, roots: tuple[str, ...], example: str) -> None:
    """Raise `InvalidInputError` unless `op` has a dotted name under one of `roots` and only Python arguments."""
    if not re.fullmatch(rf"(?:{'|'.join(roots)})(?:\.[A-Za-z_]\w*)+", op.name, re.ASCII):
        raise InvalidInputError("op.name", f"{op.name[:60]!r} is not an op's full name, such as {example}")
    for name in ("iargs", "targs", "bargs", "outputs"):
        if getattr(op, name):
            raise InvalidInputError(f"op.{name}", "is for DL4J's ops; give args and kwargs")


def normalize_python_case(
    submission: Submission, distribution: DistributionInfo, options_model: type[PythonOptions]
) -> Submission:
    """Validate the script's suffix, and normalize `packages` and `settings`. Raises `InvalidInputError`."""
    case = submission.case
    if case.script and not case.script.lower().endswith(".py"):
        raise InvalidInputError("script", f"{case.script} must be a .py file")
    changes: dict[str, object] = {}
    if case.packages:
        changes |= _normalize_packages(case, distribution)
    if case.settings:
        changes["settings"] = _normalize_settings(case, options_model)
    return Submission(Case.parse(case.to_dict() | changes), submission.files) if changes else submission


def _normalize_packages(case: Case, distribution: DistributionInfo) -> dict[str, object]:
    framework_packages = {distribution.distribution, distribution.nightly, *distribution.builds.values()}
    changes: dict[str, object] = {}
    other_packages = []
    for index, text in enumerate(case.packages):
        package = normalize_requirement(text, f"packages[{index}]")
        name = get_package_name(package)
        pin = re.fullmatch(rf"{distribution.distribution}(?:==([^,]+))?", package)
        if name not in framework_packages:
            other_packages.append(package)
        elif not pin or (pin[1] and changes.get("version", case.version) not in (None, pin[1])):
            raise InvalidInputError(
                f"packages[{index}]", f"{name} is chosen with version and build, not here"
            )
        elif pin[1]:
            changes["version"] = pin[1]
    return changes | {"packages": other_packages}


def _normalize_settings(case: Case, options_model: type[PythonOptions]) -> dict[str, object]:
    settings = options_model.parse(case.settings, "settings").model_dump(exclude_none=True)
    for name in options_model.unsupported_in_scripts if case.script else ():
        if settings.get(name):
            raise InvalidInputError(
                f"settings.{name}", "applies to a model or an op; in a script, set it in the code"
            )
    return settings
