"""The `FrameworkSpec` of TensorFlow and Keras."""

from collections.abc import Mapping

from crashlab.frameworks.python_spec import PythonFrameworkSpec
lazy from crashlab.domain.submission import Submission
lazy from crashlab.frameworks.tensorflow.messages import MESSAGES
lazy from crashlab.frameworks.tensorflow.models import detect_model_format
lazy from crashlab.frameworks.tensorflow.reports import RULES
lazy from crashlab.frameworks.tensorflow.sources import SOURCE_LAYOUT
lazy from crashlab.frameworks.tensorflow.validation import validate_tensorflow_case
lazy from crashlab.patterns.report_rules import ReportRules
lazy from crashlab.patterns.rule_types import MessageTable
lazy from crashlab.patterns.source_layout import SourceLayout


class TensorFlowSpec(PythonFrameworkSpec):
    name = "tensorflow"
    title = "TensorFlow"
    aliases = ("tf", "keras")
    op_roots = ("tf", "tensorflow", "keras")
    module = "tensorflow"
    frontend_modules = ("keras", "tf_keras")
    installable_modules = ("tensorflow", "keras", "tf_keras")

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
        # `keras` has a lower score than `tensorflow`, because Keras also runs on other backends.
        return {"tensorflow": 20, "tf_keras": 20, "keras": 3}

    def matches_model(self, submission: Submission) -> bool:
        return detect_model_format(submission) is not None

    def validate_case(self, submission: Submission) -> Submission:
        return validate_tensorflow_case(submission, self.op_roots)
