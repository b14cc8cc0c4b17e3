"""Adds what doubts rest on, what a study remembers of how it began, and the time to a first token."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_COLUMNS = {
    "study": ("defaults", "sources"),
    "run": ("stopped",),
    "arm": ("plan",),
    "episode": ("scored", "doubts"),
}


def upgrade() -> None:
    for table, names in _COLUMNS.items():
        for name in names:
            op.add_column(table, sa.Column(name, sa.String))
    op.execute("UPDATE study SET defaults = '0001'")
    op.add_column("call", sa.Column("first_token_ms", sa.Float))
    connection = op.get_bind()
    # From the stored text, so that the audit still sees a view that was edited or dropped.
    if view := connection.exec_driver_sql(
        "SELECT sql FROM sqlite_master WHERE type = 'view' AND name = 'calls'"
    ).scalar():
        op.execute("DROP VIEW calls")
        connection.exec_driver_sql(view.replace("c.truncated", "c.truncated, c.first_token_ms"))
