"""Reads the `mcpServers` file of desktop clients and editors."""

import json
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from cuelab.toolsets.endpoints import Endpoint
from cuelab.toolsets.errors import InputError
from cuelab.toolsets.files import MIB, read_text

MAX_FILE_BYTES = 16 * MIB
# Editors allow comments and trailing commas. A string is matched first, so that what it holds is spared.
_STRING = r'("(?:[^"\\\n]|\\.)*")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/|\x1a", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*[\]}}])")


def read_servers(path: Path) -> dict[str, Endpoint]:
    text = read_text(path, MAX_FILE_BYTES)
    for pattern in (_COMMENT, _TRAILING_COMMA):
        text = pattern.sub(lambda match: match[1] or "\n" * match[0].count("\n"), text)

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            keys = [key for key, _ in pairs]
            raise InputError(f"{path}: {next(key for key in keys if keys.count(key) > 1)} is given twice.")
        return found

    try:
        content = json.loads(text, object_pairs_hook=unique)
    except (ValueError, RecursionError) as error:
        where = f", line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(f"{path}{where}: not valid JSON ({getattr(error, 'msg', 'too large')}).") from None
    entries = content.get("mcpServers", content.get("servers")) if isinstance(content, dict) else None
    if not isinstance(entries, dict):
        raise InputError(f'{path}: expected {{"mcpServers": {{"NAME": {{"command": …}}}}}}.')
    servers = {}
    # By name, so that sorting the file does not reorder the tools and make a new arm.
    for name, entry in sorted(entries.items()):
        if not isinstance(entry, dict):
            raise InputError(f"{path}, server {name}: expected an object with a command or a url.")
        if str(entry.get("disabled")).lower() != "true" and str(entry.get("enabled")).lower() != "false":
            servers[name] = _endpoint(f"{path}, server {name}", entry)
    if not servers:
        raise InputError(f"{path} has no server that is enabled.")
    return servers


def check_url(where: str, url: str) -> str:
    try:
        parts = urlsplit(url := url.strip())
    except ValueError:
        parts = None
    if not url.startswith("${") and not (parts and parts.scheme in ("http", "https") and parts.netloc):
        raise InputError(f"{where}: the address must begin with http:// or https://.")
    return url


def _endpoint(where: str, entry: dict[str, Any]) -> Endpoint:
    command, url = entry.get("command"), entry.get("url") or entry.get("serverUrl") or entry.get("httpUrl")
    if bool(command) == bool(url) or not isinstance(command or url, str):
        raise InputError(f"{where}: expected either a command or a url, as text.")
    if entry.get("type", entry.get("transport")) == "sse":
        raise InputError(f"{where}: the SSE transport is not supported. Use stdio or streamable HTTP.")
    if url:
        return Endpoint(url=check_url(where, url), headers=_texts(where, entry, "headers"))
    arguments = entry.get("args") or []
    if not isinstance(arguments, list) or any(isinstance(each, dict | list | None) for each in arguments):
        raise InputError(f"{where}: args must be a list of texts.")
    words = [str(command).strip(), *map(_text, arguments)]
    return Endpoint(words, env=_texts(where, entry, "env"), cwd=entry.get("cwd") and str(entry["cwd"]))


def _texts(where: str, entry: dict[str, Any], key: str) -> dict[str, str]:
    values = entry.get(key) or {}
    if not isinstance(values, dict) or any(isinstance(each, dict | list) for each in values.values()):
        raise InputError(f"{where}: {key} must be an object of texts.")
    return {name: _text(value) for name, value in values.items() if value is not None}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
