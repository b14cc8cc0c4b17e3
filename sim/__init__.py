"""The experiment: config, tasks, the runner, records, scores and reports."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Outcome", "Scorer", "Summary", "Task", "TaskSet", "load_study", "run", "run_async"]

if TYPE_CHECKING:
    from cuelab.sim.api import run, run_async
    from cuelab.sim.records.frames import load_study
    from cuelab.sim.runner.study import Summary
    from cuelab.sim.scoring.scorer import Outcome, Scorer
    from cuelab.sim.tasks.task import Task, TaskSet
else:
    # Every command imports this package, so a name's module is loaded only when the name is used.
    _HOMES = {
        "run": "api",
        "run_async": "api",
        "load_study": "records.frames",
        "Summary": "runner.study",
        "Outcome": "scoring.scorer",
        "Scorer": "scoring.scorer",
        "Task": "tasks.task",
        "TaskSet": "tasks.task",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
