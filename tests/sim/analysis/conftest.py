import numpy as np
import pandas as pd
import pytest

from cuelab.sim.analysis import Results


def _study(factors, arms, metric="score", kinds=None, clusters=None):
    """`arms` maps a level, or a tuple of levels, to values by task or by task and repeat. NaN fails."""
    rows, levels = [], {}
    for key, values in arms.items():
        key = key if isinstance(key, tuple) else (key,)
        arm = "/".join(map(str, key))
        levels[arm] = dict(zip(factors.split(), key, strict=True))
        for task, repeats in enumerate(values):
            for repeat, value in enumerate(np.atleast_1d(repeats)):
                rows.append(
                    {
                        "id": len(rows),
                        "arm": arm,
                        "task": f"t{task:03}",
                        "task_kind": kinds[task] if kinds else "any",
                        "cluster": str(clusters[task]) if clusters is not None else f"t{task:03}",
                        "repeat": repeat,
                        "status": "failed" if np.isnan(value) else "done",
                        "stop_reason": "answer",
                        metric: float(value),
                    }
                )
    frame = pd.DataFrame(rows)
    return Results(
        frame.drop(columns=metric), pd.DataFrame(list(levels.values()), list(levels)), frame[[metric]]
    )


@pytest.fixture
def study():
    return _study


@pytest.fixture
def random():
    return np.random.default_rng(7)
