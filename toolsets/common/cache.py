"""Where downloads, parsed corpora and indexes are kept, and how they are written safely."""

import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from cuelab.toolsets.common.errors import InputError
from cuelab.toolsets.common.hashing import hash_json


def cache_dir(*parts: str) -> Path:
    """A folder under `$CUELAB_CACHE`, or else under the user's cache folder."""
    folder = Path(os.environ.get("CUELAB_CACHE") or platformdirs.user_cache_dir("cuelab"), *parts)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot create {folder}: {error.strerror}. Set CUELAB_CACHE to a folder.") from None
    return folder


def cached_folder(kind: str, texts: Mapping[str, str]) -> Path:
    """A folder that holds these files, by their paths inside it."""
    folder = cache_dir(kind, hash_json(texts))
    for relative, text in texts.items():
        if not (path := folder / relative).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as temporary:
                temporary.write_text(text, "utf-8")
    return folder


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that takes the place of `path` only if the block succeeds."""
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
