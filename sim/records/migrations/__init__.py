"""Alembic migrations. They only ever append."""
