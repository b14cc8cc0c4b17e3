"""Keeps API keys and tokens out of the records and out of Hydra's output folder."""

import os
import re
from collections.abc import Iterable
from typing import Any

from cuelab.toolsets.endpoints import SECRET_NAME

_SHORTEST = 12
_LOOKS_SECRET = re.compile(
    r"\b(sk-[\w-]{16,}|gh[pousr]_\w{20,}|hf_\w{20,})|://[^/\s@]+:[^/\s@]+@|Bearer [\w.-]{12,}"
)


def secrets(variables: Iterable[str | None] = ()) -> dict[str, str]:
    """The values of these variables, and of any whose name says that it is a secret, with their names."""
    named = set(variables)
    return {
        value.strip(): name
        for name, value in os.environ.items()
        if (name in named or SECRET_NAME.search(name)) and len(value.strip()) >= _SHORTEST and value[0] != "/"
    }


def holds_secret(text: str) -> bool:
    return _LOOKS_SECRET.search(text) is not None or any(secret in text for secret in secrets())


def scrubbed(value: Any, known: dict[str, str]) -> Any:
    """A JSON value with `$NAME` in place of each secret."""
    if isinstance(value, str):
        for secret, name in known.items():
            value = value.replace(secret, f"${name}")
        return value
    if isinstance(value, dict):
        return {key: scrubbed(item, known) for key, item in value.items()}
    return [scrubbed(item, known) for item in value] if isinstance(value, list | tuple) else value
