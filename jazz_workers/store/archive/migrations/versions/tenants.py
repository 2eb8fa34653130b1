"""Runs and conversations can be listed by tenant."""

from alembic import op
from sqlalchemy import Column, Text

revision = "2"
down_revision = "1"


def upgrade() -> None:
    for table, order in (("jazz_runs", "id"), ("jazz_conversations", "updated_at")):
        op.add_column(table, Column("tenant", Text))
        op.create_index(f"{table}_by_tenant", table, ["namespace", "tenant", order])
