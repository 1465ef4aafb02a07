"""The `FrameworkSpec` of PyTorch."""

from collections.abc import Mapping

from crashlab.frameworks.python_spec import PythonFrameworkSpec
lazy from crashlab.domain.result import Environment
lazy from crashlab.domain.submission import Submission
lazy from crashlab.frameworks.pytorch.messages import MESSAGES
lazy from crashlab.frameworks.pytorch.models import detect_model_format
lazy from crashlab.frameworks.pytorch.reports import RULES
lazy from crashlab.frameworks.pytorch.sources import SOURCE_LAYOUT
lazy from crashlab.frameworks.pytorch.validation import validate_pytorch_case
lazy from crashlab.patterns.report_rules import ReportRules
lazy from crashlab.patterns.rule_types import MessageTable
lazy from crashlab.patterns.source_layout import SourceLayout
lazy from crashlab.runtimes.python.releases import CPU_BUILD, GPU_BUILD


class PyTorchSpec(PythonFrameworkSpec):
    name = "pytorch"
    title = "PyTorch"
    aliases = ("torch",)
    op_roots = ("torch",)
    module = "torch"
    frontend_modules = ("keras", "tf_keras")
    installable_modules = ("torch", "torchaudio", "torchvision", "timm", "transformers")
    # Matches the APIs that can pass a function to TorchDynamo, which reads the function's bytecode.
    bytecode_reader_pattern = (
        r"compile|dynamo|inductor|export|flex_attention|higher_order|\b(?:cond|while_loop)\b"
    )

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
        return {"torch": 10, "torchvision": 10, "torchaudio": 10, "transformers": 2, "timm": 2}

    def matches_model(self, submission: Submission) -> bool:
        return detect_model_format(submission) is not None

    def pin_build(self, submission: Submission, environment: Environment) -> Submission:
        # Without `build`, a worker may use the CPU wheel, on which a crash of the default wheel may not occur.
        is_cpu_wheel = (environment.version or "").endswith(f"+{CPU_BUILD}")
        if environment.build == CPU_BUILD and not is_cpu_wheel:
            # The CPU wheel was a substitute. Requesting it would add its label to the version that a result shows.
            return submission.with_fields(build=None)
        if environment.build or is_cpu_wheel or (environment.os, environment.device) != ("linux", "cpu"):
            return submission
        return submission.with_fields(build=GPU_BUILD)

    def validate_case(self, submission: Submission) -> Submission:
        return validate_pytorch_case(submission, self.op_roots)
