"""What the statistics read: the episodes of one study, their arms' levels and their metrics."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Results:
    episodes: pd.DataFrame
    """One row per episode: id, arm, task, task_kind, cluster, repeat, status and stop_reason.

    Tasks that share a deck share a cluster. Any other task is its own.
    """
    levels: pd.DataFrame
    """One row per arm, in sweep order, and one column per factor. Missing where a factor does not apply."""
    metrics: pd.DataFrame
    """One float column per metric, indexed like `episodes`. NaN if it does not apply or is not done."""
