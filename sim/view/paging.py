"""One page of a long list."""

from collections.abc import Mapping
from dataclasses import dataclass

from cuelab.toolsets.common.errors import InputError

SIZE = 50


@dataclass(frozen=True)
class Paging:
    page: int
    pages: int
    total: int

    @classmethod
    def of(cls, query: Mapping[str, str], total: int) -> "Paging":
        pages = max(1, -(-total // SIZE))
        return cls(min(max(number(query, "page", 1), 1), pages), pages, total)

    @property
    def start(self) -> int:
        return (self.page - 1) * SIZE


def number(query: Mapping[str, str], key: str, default: int) -> int:
    try:
        return int(query.get(key) or default)
    except ValueError:
        raise InputError(f"{key} must be a whole number, not {query[key]!r}.") from None
