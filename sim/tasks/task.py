"""The task set protocol."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from cuelab.agents.loop import Ending
from cuelab.agents.prompt import Prompt
from cuelab.toolsets.common.errors import InputError
from cuelab.toolsets.common.hashing import hash_text

_SEEN = ("prompt", "filters", "data", "answer_format")


class Ask(Protocol):
    """Runs the agent loop for one phase. A schema asks for structured output, and a document is cached."""

    async def __call__(
        self, request: str, schema: Mapping[str, Any] | None = None, document: str = ""
    ) -> Ending: ...


class _DrawnSplit(str):
    """A split that nobody chose."""

    @classmethod
    def of(cls, name: str) -> "_DrawnSplit":
        return cls(("tuning", "test")[int(hash_text(name), 16) % 2])


@dataclass(frozen=True)
class Task:
    id: str
    prompt: str
    kind: str = "task"
    filters: Mapping[str, Any] = field(default_factory=dict)
    data: Mapping[str, Any] = field(default_factory=dict)
    """JSON for the templates and the toolset."""
    answer_format: str = "text"
    """The key in `tasks.templates` that tells the agent how to answer."""
    relevant: Sequence[str] = ()
    graded: Mapping[str, float] = field(default_factory=dict)
    expected: Mapping[str, Any] = field(default_factory=dict)
    """What a correct answer satisfies, by way of matching."""
    cluster: str | None = None
    """Tasks with the same cluster are not independent, as when they share a document."""
    split: str = ""
    """`tuning` or `test`. By default it follows from the cluster, or else from the id."""

    def __post_init__(self) -> None:
        if not self.split:
            object.__setattr__(self, "split", _DrawnSplit.of(self.id))

    @property
    def seen(self) -> dict[str, Any]:
        """What can reach the agent."""
        return {name: getattr(self, name) for name in _SEEN}

    @property
    def unseen(self) -> dict[str, Any]:
        """What only scoring reads, and can therefore be corrected at no cost."""
        return {name: value for name, value in vars(self).items() if name not in _SEEN}

    @property
    def answers(self) -> list[str]:
        return list(dict.fromkeys([*self.relevant, *(name for name, n in self.graded.items() if n > 0)]))


def split_by_cluster(tasks: Sequence[Task]) -> list[Task]:
    """Each cluster in one split, since what is tuned on one of its tasks is tuned on all."""
    chosen: dict[str, Task] = {}
    for task in tasks:
        if task.cluster and not isinstance(task.split, _DrawnSplit):
            first = chosen.setdefault(task.cluster, task)
            if first.split != task.split:
                raise InputError(
                    f"tasks: {first.id} is in the split {first.split} and {task.id} in {task.split}, but both are in "
                    f"the cluster {task.cluster}. Give a cluster one split, or set tasks.split_by=id."
                )
    return [
        replace(
            task, split=chosen[task.cluster].split if task.cluster in chosen else _DrawnSplit.of(task.cluster)
        )
        if task.cluster
        else task
        for task in tasks
    ]


class TaskSet:
    """Set `tasks` in the constructor. The scorer is named beside the class, in `tasks.scorer`."""

    tasks: Sequence[Task] = ()
    tool_calls = 5
    """The default of `budget.tool_calls`."""
    uses_corpus = False
    """Whether the tasks or their scores depend on the corpus."""
    answer_tags: Set[str] = frozenset()
    """The tags that made answer lists, which toolsets must hide."""
    notices: Sequence[str] = ()

    def request(self, task: Task, templates: Prompt) -> str:
        return templates.render("request", prompt=task.prompt, filters=task.filters, data=task.data)

    async def play(self, task: Task, templates: Prompt, ask: Ask) -> Ending:
        """One episode. A task of several phases asks several times, and must ask alike given like replies."""
        return await ask(self.request(task, templates))
