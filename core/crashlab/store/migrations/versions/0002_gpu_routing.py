"""The GPU that a run needs, and the GPUs that a worker has."""

import sqlalchemy as sa
from alembic import op

from crashlab.store.schema.column_types import JsonText

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("runs", sa.Column("gpu_memory", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column(
        "runs", sa.Column("gpu_memory_required", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("runs", sa.Column("gpu_architecture", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("workers", sa.Column("gpus", JsonText, nullable=False, server_default="[]"))
    op.add_column(
        "workers", sa.Column("takes_triage", sa.Boolean(), nullable=False, server_default=sa.true())
    )
