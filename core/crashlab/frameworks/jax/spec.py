"""The `FrameworkSpec` of JAX."""

from collections.abc import Mapping

from crashlab.frameworks.python_spec import PythonFrameworkSpec
lazy from crashlab.domain.submission import Submission
lazy from crashlab.frameworks.jax.messages import MESSAGES
lazy from crashlab.frameworks.jax.releases import CUDA_BUILDS
lazy from crashlab.frameworks.jax.reports import RULES
lazy from crashlab.frameworks.jax.sources import SOURCE_LAYOUT
lazy from crashlab.frameworks.jax.validation import normalize_jax_release, validate_jax_case
lazy from crashlab.patterns.report_rules import ReportRules
lazy from crashlab.patterns.rule_types import MessageTable
lazy from crashlab.patterns.source_layout import SourceLayout


class JaxSpec(PythonFrameworkSpec):
    name = "jax"
    title = "JAX"
    aliases = ("jaxlib", "flax")
    op_roots = ("jax", "jnp", "lax")
    module = "jax"
    frontend_modules = ("keras", "tf_keras")
    installable_modules = ("jax", "chex", "equinox", "flax", "optax")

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
        # JAX scores higher than TensorFlow and PyTorch, because JAX scripts often import those only to load data.
        return dict.fromkeys(("jax", "jaxlib", "flax", "optax", "equinox", "haiku", "numpyro", "diffrax"), 30)

    def matches_model(self, submission: Submission) -> bool:
        return False

    def normalize_release(self, submission: Submission) -> Submission:
        return normalize_jax_release(submission)

    def validate_case(self, submission: Submission) -> Submission:
        return validate_jax_case(submission, self.op_roots)

    def is_version_independent(self, build: str | None) -> bool:
        return build in CUDA_BUILDS or super().is_version_independent(build)
