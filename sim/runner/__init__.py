"""Runs the episodes of a sweep."""
