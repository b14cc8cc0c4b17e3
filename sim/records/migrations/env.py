"""Alembic's entry point. Foreign keys stay off, since rebuilding a parent table would delete its children."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], render_as_batch=True)
context.run_migrations()
