"""Reads users' files, however they were saved."""

import codecs
import gzip
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cuelab.toolsets.errors import InputError

MIB = 2**20
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_BETWEEN_RECORDS = re.compile(r"[\s,\ufeff\x1a]*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


def existing_path(key: str, value: str | None) -> Path:
    """The path that the config key names."""
    if not value:
        raise InputError(f"{key}: no file is given. Add {key}=FILE.")
    path = Path(value).expanduser()
    if not path.exists():
        raise InputError(f"{key}: {value} does not exist.")
    return path


def read_text(path: Path, limit: int) -> str:
    """The text of a file of at most `limit` bytes, gzipped or not, with `\\n` line ends."""
    try:
        with path.open("rb") as file:
            zipped = file.peek(2)[:2] == b"\x1f\x8b"
            stream = gzip.GzipFile(fileobj=file) if zipped else file
            data = bytearray()
            while len(data) <= limit and (block := stream.read(MIB)):
                data += block
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{path} is a damaged or cut-off gzip file.") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None
    if len(data) > limit:
        raise InputError(f"{path} is larger than the limit of {limit // MIB:,} MiB.")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{path} is a workbook or an archive, not text. Save it as CSV, or unpack it.")
    text = _decode(data)
    if "\0" in text:
        raise InputError(f"{path} is not a text file.")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _decode(data: bytearray) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return data.decode(encoding, "replace")
    head = data[:200]
    if head and head.count(0) > len(head) // 3:
        return data.decode(
            "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be", "replace"
        )
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def well_formed(value: Any) -> Any:
    """A JSON value without lone surrogates, which JSON allows and UTF-8 cannot hold."""
    if isinstance(value, str):
        return value if value.isascii() else _SURROGATE.sub("\ufffd", value)
    if isinstance(value, list):
        return [well_formed(item) for item in value]
    if isinstance(value, dict):
        return {well_formed(key): well_formed(item) for key, item in value.items()}
    return value


def json_records(text: str, source: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """The objects of a JSON array or of JSON Lines, each with the line on which it starts."""
    decode = json.JSONDecoder().raw_decode
    position = _skip(text, 0)
    in_array = text.startswith("[", position)
    position += in_array
    line, counted = 1, 0
    while (position := _skip(text, position)) < len(text):
        if in_array and text[position] == "]":
            in_array, position = False, position + 1
            continue
        line, counted = line + text.count("\n", counted, position), position
        try:
            record, position = decode(text, position)
            if _SURROGATE_ESCAPE.search(text, counted, position):
                record = well_formed(record)
        except RecursionError:
            raise InputError(f"{source}, line {line}: the JSON is nested too deeply.") from None
        except ValueError as error:
            reason = getattr(error, "msg", "a number is too long")
            raise InputError(f"{source}, line {line}: not valid JSON ({reason}).") from None
        if not isinstance(record, dict):
            raise InputError(f"{source}, line {line}: expected a JSON object.")
        yield line, record
    if in_array:
        raise InputError(f"{source}, line {line}: the file is cut off before the array's closing bracket.")


def _skip(text: str, position: int) -> int:
    match = _BETWEEN_RECORDS.match(text, position)
    return match.end() if match else position
