"""The benchmark of search engines, with no agent in between."""
