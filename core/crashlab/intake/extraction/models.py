"""Extracts a model case from a pasted or attached model, with the input shape and action from the text."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from crashlab.domain.case import Action, Case, FrameworkName
from crashlab.domain.report import Inference
from crashlab.domain.submission import Submission
from crashlab.frameworks.registry import get_spec
from crashlab.frameworks.spec import FrameworkSpec
from crashlab.intake.extraction.result import ExtractionResult
from crashlab.intake.markup import BLOCK_SEPARATOR
from crashlab.intake.report_bundle import ReportBundle, get_suffix
from crashlab.patterns.normalization import normalize_log
from crashlab.patterns.report_rules import ReportRules
from crashlab.patterns.report_text import ReportText
from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.units import parse_dtype, parse_shape
from crashlab.validation.submissions import detect_subject_framework

_CONFIG_KEY = re.compile(
    r"[\"\N{LEFT DOUBLE QUOTATION MARK}](?:confs|vertices|class_name|model_type|layer)\b\W{1,3}:"
)
_OPENING = re.compile(r"(?:\[\s{0,40})?\{\s{0,200}\"")
_TRUNCATED = "truncated"
_MAX_PARSE_ATTEMPTS = 12
_MAX_BLOCK_COUNT = 12

_TIMES_SIGN = r"[x\N{MULTIPLICATION SIGN}]"
_DIMENSIONS = (
    rf"(?:torch\.size\()?(?P<shape>[\[(] ?\d{{1,9}}(?: ?(?:,|{_TIMES_SIGN}) ?\d{{1,9}}){{0,7}},? ?[\])]"
    rf"|\d{{1,9}}(?: ?{_TIMES_SIGN} ?\d{{1,9}}){{1,7}}|\d{{1,9}}(?:, ?\d{{1,9}}){{1,7}})"
)
_SHAPES = [
    re.compile(prefix + _DIMENSIONS)
    for prefix in (
        r"current input shape {1,40}",
        r"(?:input|feature|data|batch|tensor|array|image|feed)[^\n.\[({\"]{0,40}?"
        r"(?:shape|size|dimensions?|dims)[a-z *`:=]{0,16}?",
        r"(?:inputs?|features?|data|feed(?:ing)?(?: it)?)\b[a-z0-9 *`:=]{0,24}?(?<![\dx])",
        r"shape(?<![\w\"]shape)(?<!output shape)(?<!label shape)(?<!labels shape)[a-z *`:=]{0,12}?",
    )
]
_DTYPE = re.compile(r"\b(?:b?float(?:16|32|64)?|double|half|u?int(?:8|16|32|64)|fp(?:16|32|64))\b")
_ACTIONS: dict[Action, re.Pattern[str]] = {
    "train": re.compile(r"\.fit\(|in fit\n|backprop(?:gradient|\()|backward|score at iteration|\nepoch \d"),
    "infer": re.compile(r"\.output\(|\.predict\(|in predict\n|\.run\("),
}
_TRAINS_IN_PROSE = re.compile(r"\b(?:train(?:s|ing)?|fit(?:ting)?)\b(?!\"|workspace|: )")


def _find_configs(bundle: ReportBundle) -> Iterator[tuple[str | None, Any]]:
    """Yield each JSON document that may be a model, with its file name if it is a `.json` attachment."""
    for name, text in bundle.documents.items():
        if get_suffix(name) == ".json" and _CONFIG_KEY.search(text):
            yield from (
                (name if name.lower().endswith(".json") else None, candidate)
                for candidate in islice(_parse_json_documents(text), 1)
            )
    blocks = (block for block in bundle.body.split(BLOCK_SEPARATOR) if _CONFIG_KEY.search(block))
    for block in islice(blocks, _MAX_BLOCK_COUNT):
        yield from ((None, candidate) for candidate in _parse_json_documents(normalize_log(block)))


def _parse_json_documents(text: str) -> Iterator[Any]:
    position = 0
    for _ in range(_MAX_PARSE_ATTEMPTS):
        if not (opening := _OPENING.search(text, position)):
            return
        try:
            document, position = json.JSONDecoder().raw_decode(text, opening.start())
            yield document
        except json.JSONDecodeError as error:
            if _CONFIG_KEY.search(text, opening.start(), error.pos):
                # The remaining objects of a truncated config are layers, not models.
                yield _TRUNCATED
                return
            position = max(error.pos, opening.end())
        except ValueError, RecursionError:
            return


def find_model(bundle: ReportBundle) -> tuple[FrameworkSpec | None, dict[str, Any]] | None:
    """Return the framework and case fields of the first recognized model, or None.

    Returns `(None, {})` if the only config is truncated.
    """
    candidates: list[dict[str, Any]] = [{"model": name} for name in bundle.models]
    is_truncated, generated_name = False, bundle.find_unused_name("model", ".json")
    for name, config in _find_configs(bundle):
        is_truncated = is_truncated or config == _TRUNCATED
        if isinstance(config, dict | list):
            # Stored as file text, because a config may contain NaN, which is invalid in a JSON response.
            candidates.append(
                {"model": name}
                if name
                else {"model": generated_name, "files": {generated_name: json.dumps(config)}}
            )
    for fields in candidates:
        try:
            pasted_files = {name: text.encode() for name, text in fields.get("files", {}).items()}
            submission = Submission(
                Case.parse({"model": fields["model"]}), {**bundle.attachments, **pasted_files}
            )
            if framework := detect_subject_framework(submission):
                return framework, fields
        except InvalidInputError:
            continue
    return (None, {}) if is_truncated else None


def extract_model_case(
    fields: dict[str, Any], report_text: ReportText, rules: ReportRules
) -> ExtractionResult:
    if not fields:
        return ExtractionResult(
            missing=["The whole model config, as an attachment: the pasted JSON is truncated or malformed."]
        )
    fields, inferred = dict(fields), []
    if match := _find_input_shape(report_text):
        fields["inputs"] = [_build_input(report_text, match)]
        reason = f'the text has "{report_text.get_original_text(match)}"'
        inferred.append(Inference(field="inputs", value=match["shape"], reason=reason))
    if shows_training(report_text, rules.name):
        fields["action"] = "train"
        inferred.append(
            Inference(field="action", value="train", reason="the failure occurred during training")
        )
    return ExtractionResult(fields, inferred=inferred)


def _find_input_shape(report_text: ReportText) -> re.Match[str] | None:
    for pattern in _SHAPES:
        for match in report_text.find_affected(pattern):
            # The shape in an allocation failure belongs to a weight or an activation, not an input.
            is_allocation = "allocat" in report_text.lower[max(0, match.start() - 40) : match.end()]
            has_leading_zero = re.search(r"\b0\d|x0\d", match["shape"])
            if not (is_allocation or has_leading_zero):
                return match
    return None


def _build_input(report_text: ReportText, shape_match: re.Match[str]) -> dict[str, Any]:
    """Return the fields of a tensor with the matched shape, and any data type that is named next to it."""
    context = report_text.lower[max(0, shape_match.start() - 30) : shape_match.end() + 40]
    line = next(line for line in context.split("\n") if shape_match["shape"] in line)
    dtype = _DTYPE.search(line)
    return {"shape": parse_shape(shape_match["shape"]), **({"dtype": parse_dtype(dtype[0])} if dtype else {})}


def shows_training(report_text: ReportText, framework: FrameworkName | None) -> bool:
    """Return whether the failure occurred during training. Code and stack frames take precedence over prose."""
    action_in_code = next((action for action, pattern in _ACTIONS.items() if report_text.find(pattern)), None)
    is_training = action_in_code == "train" or (
        not action_in_code and next(report_text.find_affected(_TRAINS_IN_PROSE), None)
    )
    return bool(is_training) and (framework is None or get_spec(framework).supports_training)
