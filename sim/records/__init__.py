"""results.db: its schema, and how it is written and read."""
