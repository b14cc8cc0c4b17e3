"""Improving a Commander deck."""
