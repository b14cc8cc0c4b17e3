"""Reads the YAML files that come with cuelab."""

from functools import cache
from importlib.resources import files
from typing import Any

import yaml

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@cache
def packaged_yaml(package: str, name: str) -> Any:
    """All callers share the value, so none may change it."""
    return yaml.load(files(package).joinpath(name).read_text("utf-8"), _LOADER)
