"""Fills in environment variables at the last moment, so that no config holds their values."""

import os
import re
from collections.abc import Iterable, Mapping

from cuelab.toolsets.common.errors import InputError, ToolServerError
from cuelab.toolsets.common.secrets import SECRET_NAME, SHORTEST_KEY

# A shell's forms, and the ${env:NAME} of editors' files.
VARIABLE = re.compile(r"\$\$|\$([A-Za-z_]\w*)|\$\{(?:env:)?([A-Za-z_]\w*)(?::-([^}]*))?\}")


def expanded(text: str, braced_only: bool = False) -> str:
    """With `braced_only`, a bare $NAME stays as it is: in an argument it may be meant for a shell."""

    def value(match: re.Match[str]) -> str:
        if braced_only and not match[2]:
            return match[0]
        if not (name := match[1] or match[2]):
            return "$"
        if (found := os.environ.get(name) or match[3]) is None and name not in os.environ:
            raise ToolServerError(f"the variable {name} is not set")
        return (found or "").strip()

    return VARIABLE.sub(value, text)


def variables_in(texts: Iterable[str]) -> list[str]:
    return [name for text in texts for match in VARIABLE.finditer(text) if (name := match[1] or match[2])]


def check_headers(key: str, headers: Mapping[str, str]) -> None:
    for name, text in headers.items():
        if SECRET_NAME.search(name) and not VARIABLE.search(text):
            raise InputError(
                f"{key}.{name}: the config is recorded. Export the secret, and write $ITS_NAME here, in single quotes."
            )


def expanded_headers(key: str, headers: Mapping[str, str]) -> dict[str, str]:
    try:
        values = {name: expanded(text) for name, text in headers.items()}
    except ToolServerError as error:
        raise InputError(f"{key}: {error}.") from None
    for name, value in values.items():
        if not (re.fullmatch(r"[\w.-]+", name, re.ASCII) and value.isascii() and value.isprintable()):
            raise InputError(f"{key}.{name}: holds a character that HTTP does not allow.")
    return values


def header_secrets(headers: Mapping[str, str]) -> dict[str, str]:
    """The values of the variables that headers name, with their names."""
    found = {os.environ.get(name, "").strip(): name for name in variables_in(headers.values())}
    return {value: name for value, name in found.items() if len(value) >= SHORTEST_KEY}
