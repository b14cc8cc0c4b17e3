"""Search engines, and the search tools over documents."""
