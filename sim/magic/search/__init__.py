"""Requests for cards."""
