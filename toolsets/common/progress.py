"""Progress on standard error: a bar in a terminal, an occasional line in a log."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
_LOG_INTERVAL_SECONDS = 10
_MANY_ARMS = 50


@contextmanager
def progress(title: str, total: int | None) -> Iterator[Callable[[int, str], None]]:
    """Yields `update(completed, note)`."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

        console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TextColumn("{task.fields[note]}", markup=False),
            TimeRemainingColumn(),
        )
        with Progress(*columns, console=console, refresh_per_second=4) as bar:
            task = bar.add_task(title, total=total, note="")
            yield lambda completed, note: bar.update(task, completed=completed, note=note)
        return

    printed_at, unprinted = time.monotonic(), ""

    def update(_: int, note: str) -> None:
        nonlocal printed_at, unprinted
        unprinted = f"{title}: {note}"
        if time.monotonic() - printed_at > _LOG_INTERVAL_SECONDS:
            print(unprinted, file=sys.stderr)
            printed_at, unprinted = time.monotonic(), ""

    try:
        yield update
    finally:
        if unprinted:
            print(unprinted, file=sys.stderr)


def with_progress(title: str, arms: Sequence[T]) -> Iterator[T]:
    """Goes through a sweep's arms, and shows how far it is if they are many."""
    if len(arms) < _MANY_ARMS:
        yield from arms
        return
    with progress(title, len(arms)) as update:
        for number, arm in enumerate(arms, 1):
            yield arm
            update(number, f"{number:,} of {len(arms):,} arms")
