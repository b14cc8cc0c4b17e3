"""Blind grading: pools the picks of all arms, has a model or a person grade them, and scores from that.

Reports read `summary` (with `notes`), `popularity` for deck tasks, and `games` for goldfish games.
"""
