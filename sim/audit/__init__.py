"""Checks a study from its records alone."""
