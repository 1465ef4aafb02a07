"""The `FrameworkSpec` of ONNX Runtime."""

from collections.abc import Mapping

from crashlab.frameworks.python_spec import PythonFrameworkSpec
lazy from crashlab.domain.submission import Submission
lazy from crashlab.frameworks.onnxruntime.messages import MESSAGES
lazy from crashlab.frameworks.onnxruntime.models import has_onnx_model
lazy from crashlab.frameworks.onnxruntime.reports import RULES
lazy from crashlab.frameworks.onnxruntime.sources import SOURCE_LAYOUT
lazy from crashlab.frameworks.onnxruntime.validation import validate_onnxruntime_case
lazy from crashlab.patterns.report_rules import ReportRules
lazy from crashlab.patterns.rule_types import MessageTable
lazy from crashlab.patterns.source_layout import SourceLayout


class OnnxRuntimeSpec(PythonFrameworkSpec):
    name = "onnxruntime"
    title = "ONNX Runtime"
    aliases = ("onnx", "ort")
    supports_training = False
    module = "onnxruntime"
    installable_modules = ("onnx", "onnxscript")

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
    def import_scores(self) -> Mapping[str, int]:
        # The highest score: a script that also imports another framework uses that one to export the model.
        return {"onnxruntime": 40, "onnx": 1}

    def matches_model(self, submission: Submission) -> bool:
        return has_onnx_model(submission)

    def validate_case(self, submission: Submission) -> Submission:
        return validate_onnxruntime_case(submission)
