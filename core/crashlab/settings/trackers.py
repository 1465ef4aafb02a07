"""The operator's `[trackers.NAME]` tables. They are the only source of the hosts that the tracker bot calls."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from crashlab.domain.case import Name, Size
from crashlab.domain.completion_budget import DEFAULT_COMPLETION_BUDGET, MAX_COMPLETION_BUDGET
from crashlab.primitives.files import MAX_UPLOAD_BYTES
from crashlab.primitives.units import MiB, parse_duration
from crashlab.primitives.user_model import UserModel
from crashlab.settings.value_types import BaseUrl, Seconds, validate_base_url


def _validate_host(host: str) -> str:
    return validate_base_url(host if "://" in host else f"https://{host.strip()}")


def _validate_credential(text: str) -> str:
    if not (text := text.strip()) or not (text.isascii() and text.isprintable()):
        raise ValueError("must be one line of ASCII, and not empty")
    return text


def _wrap_scalar_in_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


TrackerName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w.-]{0,59}$")]
TrackerKind = Annotated[
    Literal["github", "gitlab", "jira", "discourse"], BeforeValidator(lambda kind: str(kind).strip().lower())
]
Credential = Annotated[str, AfterValidator(_validate_credential)]
CompletionBudget = Annotated[
    float,
    Field(ge=0, le=MAX_COMPLETION_BUDGET),
    BeforeValidator(lambda value: parse_duration(value) if isinstance(value, str) else value),
]
NameList = Annotated[tuple[Name, ...], BeforeValidator(_wrap_scalar_in_list)]
HostList = Annotated[
    tuple[Annotated[str, AfterValidator(_validate_host)], ...], BeforeValidator(_wrap_scalar_in_list)
]


class TrackerSettings(UserModel):
    """One tracker's connection, permissions and rate limits."""

    kind: TrackerKind = Field(description="The tracker's software.")
    api_url: BaseUrl = Field(description="The base URL of the tracker's API.")
    secret: str = Field(min_length=1, repr=False, description="The secret that authenticates webhooks.")
    token: Credential = Field(repr=False, description="The bot's API token.")
    user: Credential | None = Field(default=None, description="The account name for `token`.")
    projects: NameList = Field(default=(), description="The projects to comment on, poll and import.")
    dry_run: bool = Field(default=False, description="Record comments without posting them.")
    label: Name = Field(default="crashlab", description="The label that approves a report for running.")
    maintainers: NameList = Field(default=(), description="Additional accounts that count as maintainers.")
    maintainer_groups: NameList = Field(
        default=("administrators", "site-admins", "org-admins"),
        description="The Jira or Discourse groups whose members are maintainers.",
    )
    run_strangers: bool = Field(default=False, description="Run anyone's code without approval.")
    always_triage: bool = Field(default=False, description="Triage every report without a triage command.")
    completion_budget: CompletionBudget = Field(
        default=DEFAULT_COMPLETION_BUDGET, description="The time for completing a report. 0 disables it."
    )
    cite_elsewhere: bool | None = Field(
        default=None,
        description="Whether comments on other trackers may link to this tracker's public threads.",
    )
    cite_within_project: bool = Field(
        default=False,
        description="Whether threads of a private project may link to each other.",
    )
    web_url: BaseUrl | None = Field(default=None, description="The base URL of the tracker's web pages.")
    gist_api_url: BaseUrl | None = Field(default=None, description="The API that linked gists are read from.")
    attachment_hosts: HostList | None = Field(
        default=None, description="Replaces the default hosts that attachments are downloaded from."
    )
    attachment_size: Annotated[Size, Field(gt=0, le=MAX_UPLOAD_BYTES // 2)] = Field(
        default=100 * MiB, description="The size limit of all attachments of a thread."
    )
    poll_every: Seconds = Field(default=300, description="The interval between polls for missed webhooks.")
    write_every: Seconds = Field(default=1, description="The minimum interval between comment writes.")
    hooks_per_minute: int = Field(default=10, ge=1, description="The rate limit on one author's webhooks.")
    runs_per_minute: int = Field(default=5, ge=1, description="The rate limit on one author's runs.")
    max_queued: int = Field(default=20, ge=1, description="The limit on one author's queued runs.")
