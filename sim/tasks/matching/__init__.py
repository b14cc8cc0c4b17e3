"""Holds the answer that a reply states against what a task expects."""
