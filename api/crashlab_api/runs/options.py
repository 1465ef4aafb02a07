"""The query parameters and headers of POST /v1/runs.

They are parsed here because FastAPI would ignore a misspelt `triage`, and its handling of so many parameters would
take a tenth of the request time.
"""

from typing import Annotated, Any, Literal

from fastapi import Request
from pydantic import Field

from crashlab.domain.findings import TriagePlan
from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.user_model import UserModel

WaitSeconds = Annotated[float, Field(ge=0, le=86400, description="Seconds to wait for the run to end")]
WaitCondition = Annotated[
    Literal["end", "verdict"],
    Field(description="With `verdict`, `wait` also ends at the run's `early_verdict`"),
]

_IDEMPOTENCY_KEY_HEADER = "Idempotency-Key"
_MAX_KEY_LENGTH = 255


class SubmitOptions(UserModel):
    wait: WaitSeconds = 0
    until: WaitCondition = "end"
    triage: bool = Field(default=False, description="Run triage after the reproduction")
    only: str = Field(default="", description="Triage steps, such as rate,memory")
    budget: str = Field(default="", description="Time limit for triage, such as 10m")
    completion_budget: str = Field(
        default="", description="Time limit for completing a report. Default: 2m; 0 disables it"
    )
    public: bool = Field(default=False, description="Let any token read the run")

    def build_triage_plan(self) -> TriagePlan | None:
        """Return None unless `triage` is set. Raises `InvalidInputError` for `only` or `budget` without it."""
        triage_options = {name: value for name in ("only", "budget") if (value := getattr(self, name))}
        if triage_options and not self.triage:
            raise InvalidInputError(next(iter(triage_options)), "applies only to triage; add triage=true")
        return TriagePlan.parse(triage_options) if self.triage else None


_DEFAULT_OPTIONS = SubmitOptions()


def parse_options(request: Request) -> SubmitOptions:
    if not request.scope["query_string"]:
        return _DEFAULT_OPTIONS
    query = request.query_params
    return SubmitOptions.parse({**query, "only": ",".join(query.getlist("only"))})


def get_idempotency_key(request: Request) -> str | None:
    key = request.headers.get(_IDEMPOTENCY_KEY_HEADER)
    if key and len(key) > _MAX_KEY_LENGTH:
        raise InvalidInputError(_IDEMPOTENCY_KEY_HEADER, f"must be at most {_MAX_KEY_LENGTH} characters")
    return key or None


def build_openapi_parameters() -> list[dict[str, Any]]:
    """Return the OpenAPI parameter objects for `SubmitOptions` and the idempotency key."""
    query = SubmitOptions.model_json_schema()["properties"].items()
    return [
        *(
            {"name": name, "in": "query", "description": schema["description"], "schema": schema}
            for name, schema in query
        ),
        {
            "name": _IDEMPOTENCY_KEY_HEADER,
            "in": "header",
            "schema": {"type": "string", "maxLength": _MAX_KEY_LENGTH},
        },
    ]
