"""Writes a result to a file that the user has named."""

from pathlib import Path

from cuelab.toolsets.common.cache import replacing
from cuelab.toolsets.common.errors import InputError

_DATABASE = b"SQLite format 3"


def check_output(flag: str, path: Path) -> None:
    path = path.expanduser().resolve()
    if path.is_dir():
        raise InputError(f"{flag}: {path} is a folder, not a file.")
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(_DATABASE)) == _DATABASE:
                raise InputError(f"{flag}: {path} is a database, and would be overwritten.")


def write_output(flag: str, path: Path, content: str | bytes) -> None:
    path = path.expanduser()
    data = content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content
    try:
        check_output(flag, path)
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
            path.write_bytes(data)
            return
        with replacing(path.resolve()) as temporary:
            temporary.write_bytes(data)
    except OSError as error:
        raise InputError(f"{flag}: cannot write {path}: {error.strerror}.") from None
