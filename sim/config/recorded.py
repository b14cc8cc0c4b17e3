"""Rebuilds an arm's job from the records, for the commands that need its corpus or its tools again."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from cuelab.sim.config.compose import Composer
from cuelab.sim.config.job import Job, from_dict
from cuelab.sim.config.schema import GROUPS, Config
from cuelab.sim.config.targets import UntrustedError, is_builtin

_PACKAGED_MODELS = ("lightonai/mLateOn", "colbert-ir/colbertv2.0", "sentence-transformers/all-MiniLM-L6-v2")


def recorded_job(stored: dict[str, Any], overrides: Sequence[str] = (), today: Job | None = None) -> Job:
    """The stored job, with the groups and keys that `overrides` name taken from `today`."""
    job = Job(from_dict(Config, stored["config"]), stored["choices"])
    if today is None:
        return job
    choices = dict(job.choices)
    for key in sorted(override.partition("=")[0].lstrip("+") for override in overrides):
        *parents, name = key.split(".")[:2]
        source, target = (reduce(getattr, parents, config) for config in (today.config, job.config))
        if hasattr(target, name):
            setattr(target, name, getattr(source, name))
        if key in GROUPS:
            choices[key] = today.choices[key]
    return replace(job, choices=choices)


def todays_job(overrides: Sequence[str], config_dir: str | None) -> Job | None:
    return Composer(config_dir).jobs(overrides, multirun=False)[0] if overrides else None


def check_trust(job: Job, groups: Sequence[str], overrides: Sequence[str]) -> None:
    """Refuses code, commands and addresses that come from the records and not from the command line."""
    given = {override.partition("=")[0].lstrip("+") for override in overrides}
    for group in set(groups) - given:
        node = getattr(job.config, group)
        if not is_builtin(node._target_) or (node.kwargs and group != "corpus"):
            raise UntrustedError(f"The records name the {group} {node._target_}. Add --trust to run it.")
        for key in ("command", "url", "servers", "model"):
            value = getattr(node, key, None)
            if value and f"{group}.{key}" not in given and (key != "model" or value not in _PACKAGED_MODELS):
                raise UntrustedError(f"The records name {group}.{key}={value}. Add --trust to use it.")
