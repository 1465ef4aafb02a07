"""The `FrameworkSpec` of Deeplearning4j."""

from collections.abc import Mapping
from typing import Any

from crashlab.frameworks.spec import FrameworkSpec
from crashlab.runtimes.spec import JVM
lazy from crashlab.domain.submission import Submission
lazy from crashlab.frameworks.dl4j.messages import MESSAGES
lazy from crashlab.frameworks.dl4j.models import detect_model_kind, get_saved_model_name
lazy from crashlab.frameworks.dl4j.release_changes import adapt_to_release
lazy from crashlab.frameworks.dl4j.releases import VERSIONS
lazy from crashlab.frameworks.dl4j.reports import RULES
lazy from crashlab.frameworks.dl4j.sources import SOURCE_LAYOUT
lazy from crashlab.frameworks.dl4j.validation import normalize_dl4j_release, validate_dl4j_case
lazy from crashlab.patterns.report_rules import ReportRules
lazy from crashlab.patterns.rule_types import MessageTable
lazy from crashlab.patterns.source_layout import SourceLayout


class Dl4jSpec(FrameworkSpec):
    name = "dl4j"
    title = "DL4J"
    aliases = ("deeplearning4j", "nd4j")
    runtimes = (JVM,)
    default_build = "plain"

    @property
    def messages(self) -> MessageTable:
        return MESSAGES

    @property
    def source_layout(self) -> SourceLayout:
        return SOURCE_LAYOUT

    @property
    def report_rules(self) -> tuple[ReportRules, ...]:
        return (RULES,)

    @property
    def release_probe(self) -> Mapping[str, Any]:
        return {"op": "relu", "inputs": [[1]]}

    def matches_model(self, submission: Submission) -> bool:
        # Keras configs are excluded: DL4J can import them, but they do not imply that the framework is DL4J.
        is_saved_model = get_saved_model_name(submission) is not None
        return is_saved_model or detect_model_kind(submission.config) in ("network", "graph")

    def matches_op(self, op_name: str) -> bool:
        return "." not in op_name

    def score_script(self, script_name: str, script_text: str) -> int:
        # The lowest score makes DL4J the default for Java. Snippets often omit their imports.
        return 1 if JVM.matches_script(script_name) else 0

    def normalize_release(self, submission: Submission) -> Submission:
        return normalize_dl4j_release(submission)

    def validate_case(self, submission: Submission) -> Submission:
        return validate_dl4j_case(submission)

    def is_newer(self, version: str, than: str) -> bool:
        return {version, than} <= set(VERSIONS) and VERSIONS.index(version) > VERSIONS.index(than)

    def adapt_to_release(self, submission: Submission, version: str) -> list[Submission]:
        return adapt_to_release(submission, version)
