"""One composed configuration, free of Hydra."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from functools import reduce
from typing import Any, TypeVar

from omegaconf import DictConfig, OmegaConf

from cuelab.sim.config.editions import TODAY
from cuelab.sim.config.schema import GROUPS, Config
from cuelab.sim.config.wording import reworded
from cuelab.sim.scoring.expected import MATCHES
from cuelab.toolsets.errors import InputError

T = TypeVar("T")
_CHOICES = {
    "model.tool_format": ("native", "text"),
    "model.loop": ("client", "provider"),
    "cue.place": ("none", "tool", "system", "server"),
    "toolset.show_roles": ("none", "safe", "all"),
    "toolset.connection": ("shared", "fresh"),
    "tasks.split": ("all", "tuning", "test"),
    "tasks.split_by": ("cluster", "id"),
    "tasks.match": MATCHES,
}
_RANGES = {
    "repeats": (1, 1_000_000),
    "shards": (1, 1000),
    "concurrency": (1, 10_000),
    "max_cost_usd": (0, 1e9),
    "listen_port": (1, 65_535),
    "model.max_tokens": (1, 1e7),
    "model.temperature": (0, 2),
    "model.context_tokens": (256, 1e9),
    "model.timeout": (0.001, 1e6),
    "model.retries": (0, 100),
    "model.concurrency": (1, 10_000),
    "model.requests_per_minute": (0.001, 1e9),
    **{f"model.price.{name}": (0, 1e6) for name in ("input", "cached", "cache_write", "output")},
    "toolset.results": (1, 1000),
    "toolset.part_tokens": (100, 1e9),
    "toolset.timeout": (0.001, 1e6),
    "toolset.max_result_characters": (1, 1e7),
    "toolset.fail_rate": (0, 1),
    "tasks.limit": (1, math.inf),
    "tasks.basis": (1, math.inf),
    "tasks.decks": (1, 10_000),
    "tasks.turns": (0, 100),
    "grader.cards": (2, 200),
    "grader.decoys": (0, 199),
    "grader.asks": (1, 10),
    "budget.tool_calls": (0, 10_000),
    "budget.turns": (1, 10_002),
    "budget.tokens": (1, math.inf),
    "budget.seconds": (0.001, 1e9),
}


@dataclass(frozen=True)
class Job:
    config: Config
    choices: Mapping[str, str]
    """The option chosen for each group."""
    overrides: Sequence[str] = ()
    edition: str = TODAY
    """Of the defaults that it was composed with."""
    config_name: str = "config"
    search_path: Sequence[tuple[str, str]] = ()
    """Hydra's, as providers and addresses, so that it can be composed again."""

    @classmethod
    def composed(cls, config: DictConfig, hydra: Any, edition: str = TODAY) -> "Job":
        node = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        values = OmegaConf.to_container(node, resolve=True, throw_on_missing=True)
        choices = {
            key: str(name) for key, name in hydra.runtime.choices.items() if key in (*GROUPS, "experiment")
        }
        path = tuple((each.provider, f"{each.schema}://{each.path}") for each in hydra.runtime.config_sources)
        built = from_dict(Config, reworded(values, edition))
        return cls(built, choices, list(hydra.overrides.task), edition, hydra.job.config_name, path)

    @property
    def study(self) -> str:
        return self.config.study or self.choices.get("experiment", "default")

    @property
    def overridden(self) -> list[str]:
        keys = dict.fromkeys(map(key_of, self.overrides))
        return [key for key in keys if key not in (*GROUPS, "experiment")]

    def option(self, group: str) -> str | None:
        """What the group's choice is called in the records. With another class, it is no longer that option."""
        if f"{group}._target_" in self.overridden:
            return str(getattr(self.config, group)._target_).rpartition(".")[2]
        return self.choices.get(group)

    def check(self) -> None:
        for key, choices in _CHOICES.items():
            if (value := self._value(key)) not in choices:
                raise InputError(f"{key}: must be one of {', '.join(choices)}, not {value}.")
        for key, (low, high) in _RANGES.items():
            if (value := self._value(key)) is not None and not low <= value <= high:
                bound = f"at most {high:,.0f}" if value > high else f"at least {low:g}"
                raise InputError(f"{key}: must be {bound}, not {value}.")
        if not self.study.isprintable() or len(self.study) > 200:
            raise InputError("study: must be a name of at most 200 printable characters.")
        if self.config.db in ("", ":memory:"):
            raise InputError("db: must name a file.")

    def _value(self, key: str) -> Any:
        return reduce(getattr, key.split("."), self.config)


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def from_dict(kind: type[T], values: Any, prefix: str = "") -> T:
    built: Any = kind()
    known = {field.name for field in fields(built)}
    for name, value in values.items():
        if name not in known:
            raise InputError(
                f"{prefix}{name}: there is no such key. Your own class takes its arguments from kwargs."
            )
        default = getattr(built, name)
        setattr(
            built,
            name,
            from_dict(type(default), value, f"{prefix}{name}.") if is_dataclass(default) else value,
        )
    result: T = built
    return result
