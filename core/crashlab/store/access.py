"""Callers, their roles and the records that each may read."""

import secrets
from dataclasses import dataclass
from typing import Literal, get_args

Role = Literal["submitter", "maintainer", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)


@dataclass(frozen=True)
class Caller:
    """An authenticated client. `name` owns the runs that it submits. A limit of None means unlimited."""

    name: str
    role: Role = "submitter"
    runs_per_minute: int | None = None
    max_queued: int | None = None

    def has_role(self, role: Role) -> bool:
        """Return whether the caller has `role` or a higher one."""
        return ROLES.index(self.role) >= ROLES.index(role)

    @property
    def can_see_all(self) -> bool:
        return self.has_role("maintainer")

    def can_see(self, owner: str, is_public: bool) -> bool:
        return self.can_see_all or is_public or owner == self.name


# The reader of a tracker comment. It owns no records, so only public ones are visible to it.
PUBLIC = Caller("")
# The service's own jobs.
SYSTEM = Caller("", "admin")


def generate_secret() -> str:
    return f"crashlab_{secrets.token_hex(24)}"
