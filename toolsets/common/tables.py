"""Reads rows from CSV, YAML, JSON or JSON Lines, as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from cuelab.toolsets.common.errors import InputError, one_line
from cuelab.toolsets.common.files import MIB, read_text
from cuelab.toolsets.common.json_text import json_records

MAX_FILE_BYTES = 64 * MIB
MAX_LINES = 2_000_000
MAX_DEPTH = 20
_TITLE_ROWS = 20

Row = tuple[int, dict[str, Any]]
"""The line on which a row starts, and its cells by column."""


def read_rows(path: Path, required: Collection[str]) -> list[Row]:
    """Column names come back in lower case, with underscores for spaces. Empty cells are left out."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, not a file.")
    text = read_text(path, MAX_FILE_BYTES)
    if text.count("\n") > MAX_LINES:
        raise InputError(f"{path} has more than {MAX_LINES:,} lines, which is the limit.")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".yaml", ".yml") or (suffix not in (".csv", ".tsv") and re.match(r"\s*(- |---)", text)):
        rows = _yaml_rows(text, path)
    elif suffix in (".json", ".jsonl", ".ndjson") or (suffix != ".csv" and re.match(r"\s*[\[{]", text)):
        rows = json_records(text, path)
    else:
        rows = _csv_rows(text, path, required)
    cleaned = []
    for line, row in rows:
        cells = {}
        for key, value in row.items():
            if (name := _column(key)) in cells:
                raise InputError(f"{path}, line {line}: {name} is given twice.")
            cells[name] = value.replace("\r\n", "\n").strip() if isinstance(value, str) else value
        if cells := {name: value for name, value in cells.items() if value not in (None, "", [], {})}:
            if missing := [name for name in required if name not in cells]:
                raise InputError(f"{path}, line {line}: there is no {missing[0]}.")
            cleaned.append((line, cells))
    if not cleaned:
        raise InputError(f"{path} has no rows.")
    return cleaned


def _column(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.replace("\u200b", "").strip().lower())


@dataclass(frozen=True)
class Header:
    line: int
    delimiter: str
    cells: list[str]


def find_header(text: str, is_header: Callable[[list[str]], bool]) -> Header | None:
    """The first row that passes under some delimiter. Titles may stand above it."""
    csv.field_size_limit(MAX_FILE_BYTES)
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=delimiter != "\t")
        for row in islice((row for row in reader if any(cell.strip() for cell in row)), _TITLE_ROWS):
            if is_header(row):
                return Header(reader.line_num, delimiter, row)
    return None


def rows_under(header: Header, text: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each with the line on which it starts, less any copy of the header."""
    # The last line is a probe: it comes back as a row of its own only if every quotation mark was closed.
    body = [*(f"{line}\n" for line in text.split("\n")[header.line :]), "\n"]
    reader = csv.reader(body, delimiter=header.delimiter, skipinitialspace=header.delimiter != "\t")
    line, names = header.line + 1, list(map(_column, header.cells))
    for row in reader:
        if row and reader.line_num == len(body):
            raise InputError(f"{path}, line {line}: a quotation mark is never closed.")
        if list(map(_column, row)) != names:
            yield line, row
        line = header.line + reader.line_num + 1


def _csv_rows(text: str, path: Path, required: Collection[str]) -> Iterator[Row]:
    if not (header := find_header(text, lambda row: set(map(_column, row)) >= set(required))):
        raise InputError(f"{path}: none of its first rows is a header with {' and '.join(required)}.")
    names = list(map(_column, header.cells))
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"{path}, line {header.line}: the column {twice[0]} is given twice.")
    for line, row in rows_under(header, text, path):
        if any(cell.strip() for n, cell in enumerate(row) if n >= len(names) or not names[n]):
            remedy = f"Put text that holds {header.delimiter!r} in quotes."
            raise InputError(f"{path}, line {line}: a cell has no column name. {remedy}")
        yield line, {name: cell for name, cell in zip(names, row, strict=False) if name}


def _yaml_rows(text: str, path: Path) -> Iterator[Row]:
    """Scalars stay text, so that `no`, `007` and `1.10` mean what they would in a spreadsheet."""
    try:
        depth = 0
        for event in yaml.parse(text, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise InputError(f"{path}: the YAML is nested more than {MAX_DEPTH} levels deep.")
        documents = list(yaml.compose_all(text, yaml.BaseLoader))
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        where = f", line {mark.line + 1}" if mark else ""
        raise InputError(f"{path}{where}: not valid YAML ({problem or one_line(error)}).") from None
    allowance = [10 * len(text)]
    for node in documents:
        if isinstance(node, yaml.MappingNode) and len(node.value) == 1:
            node = node.value[0][1]  # A list under one key, such as `tasks:`.
        for entry in node.value if isinstance(node, yaml.SequenceNode) else [node]:
            row = _plain(entry, path, allowance, 0)
            if row is not None and not isinstance(row, dict):
                raise InputError(f"{path}, line {entry.start_mark.line + 1}: expected keys with values.")
            yield entry.start_mark.line + 1, row or {}


def _plain(node: yaml.Node, path: Path, allowance: list[int], depth: int) -> Any:
    allowance[0] -= 1
    where = f"{path}, line {node.start_mark.line + 1}"
    if allowance[0] < 0 or depth > MAX_DEPTH:
        raise InputError(f"{where}: its aliases expand without end, or to over ten times the file.")
    if isinstance(node, yaml.ScalarNode):
        return None if not node.style and node.value in ("", "~", "null") else node.value
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, path, allowance, depth + 1) for item in node.value]
    own: dict[str, Any] = {}
    for key, value in node.value:
        if (name := str(_plain(key, path, allowance, depth + 1))) in own:
            raise InputError(f"{where}: {name} is given twice.")
        own[name] = _plain(value, path, allowance, depth + 1)
    return {**own.pop("<<"), **own} if isinstance(own.get("<<"), dict) else own
