"""Blind grading: has a model or a person grade what all arms put into the pool, and says how far to trust them."""
