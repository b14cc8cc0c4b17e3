"""The packaged options as each edition of the defaults has them. A study keeps the edition that it began with."""

import re
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from cuelab.toolsets.cache import cached_folder
from cuelab.toolsets.errors import InputError
from cuelab.toolsets.packaged import packaged_yaml

TODAY = "0002"


@cache
def packaged_option(name: str, edition: str) -> Any:
    """All callers share the value, so none may change it."""
    return _merged(packaged_yaml("cuelab.conf", f"{name}.yaml"), _earlier(edition).get(name, {}))


def earlier_folder(edition: str) -> Path:
    """The files that differ from today's, for Hydra to find first. So whatever the user sets still wins."""
    texts = {}
    for name in _earlier(edition):
        header = re.match(
            r"(# @package .*\n)?", files("cuelab.conf").joinpath(f"{name}.yaml").read_text("utf-8")
        )
        assert header is not None, "the pattern matches the empty text"
        texts[f"{name}.yaml"] = header[0] + yaml.safe_dump(packaged_option(name, edition), sort_keys=False)
    return cached_folder("configs", texts)


def _earlier(edition: str) -> dict[str, Any]:
    editions: dict[str, dict[str, Any]] = {TODAY: {}, **packaged_yaml("cuelab.conf", "earlier_defaults.yaml")}
    if edition not in editions:
        raise InputError(
            f"study: it began with the defaults of a newer cuelab ({edition}). Upgrade to go on."
        )
    return editions[edition]


def _merged(today: Any, earlier: Any) -> Any:
    if not (isinstance(today, dict) and isinstance(earlier, dict)):
        return earlier
    return today | {key: _merged(today.get(key), value) for key, value in earlier.items()}
