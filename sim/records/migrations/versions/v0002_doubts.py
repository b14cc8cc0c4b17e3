"""Adds what doubts rest on, and what a study remembers of how it began."""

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
