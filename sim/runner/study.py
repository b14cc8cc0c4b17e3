"""Runs whatever a study's records lack of a sweep."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from cuelab.agents.throttle import Throttle
from cuelab.sim.records.database import Database
from cuelab.sim.records.doubts import outdated_tasks
from cuelab.sim.records.opening import RecordsError
from cuelab.sim.records.rows import NANO, Run
from cuelab.sim.records.runs import recorded_run
from cuelab.sim.records.studies import arms_of, done_episodes, graders_of
from cuelab.sim.runner.cell import Cell
from cuelab.sim.runner.delegation import awaiting_episodes, check_address, check_delegation, gateway_for
from cuelab.sim.runner.early_warning import EarlyWarning
from cuelab.sim.runner.halt import Halt
from cuelab.sim.runner.journal import Services
from cuelab.sim.runner.lag import lag_recorded
from cuelab.sim.runner.purse import Purse
from cuelab.sim.runner.queue import Item, Queue
from cuelab.sim.runner.register import register
from cuelab.sim.runner.setup import Setup
from cuelab.sim.runner.sweep import Sweep, opened
from cuelab.sim.scoring.stored import rescore, stored_scorers
from cuelab.toolsets.errors import InputError
from cuelab.toolsets.progress import progress

if TYPE_CHECKING:
    from cuelab.sim.runner.gateway import Gateway

Notify = Callable[[str], None]


@dataclass
class Summary:
    """How a run ended. The counts are of episodes."""

    db: str
    study: str
    episodes: int = 0
    reused: int = 0
    done: int = 0
    failed: int = 0
    stopped: str | None = None
    """Why the run ended early, if it did."""
    last_error: str | None = None

    @property
    def finished(self) -> bool:
        return self.reused + self.done == self.episodes


async def run_study(
    setups: Sequence[Setup], command: str, notify: Notify, role: str = "agent", only: Set[str] | None = None
) -> Summary:
    """`only` names the episodes that are this process's share of the sweep."""
    notify = cache(notify)  # Each notice is given once.
    path = setups[0].job.config.db
    async with opened(setups, role) as sweep:
        for cell in sweep.cells:
            check_delegation(cell)
            check_address(cell)
        with Database(path, "create") as db:
            # A share holds some arms alone, and the launching process has given the notices on all.
            enter(db, sweep, notify if only is None else lambda _: None)
            summary, done = Summary(path, sweep.study), done_episodes(db, sweep.study)
            wanted: dict[Cell, None] = {}
            for slot in sweep.slots.values():
                # A new study has nothing to reuse, and need not wait for every id to be hashed.
                ids = [sweep.episode_id(slot, n) for n in range(slot.repeats)] if done or only else []
                others = [] if only is None else [each for each in ids if each not in only]
                own, reused = slot.repeats - len(others), len(done.intersection(ids).difference(others))
                done.update(others)
                summary.episodes += own
                summary.reused += reused
                wanted |= {slot.cell: None} if reused < own else {}
            if wanted:
                _prepare(list(wanted))
                try:
                    async with gateway_for(list(wanted), notify) as gateway:
                        with recorded_run(db, sweep.study, role, command) as run:
                            await _run(db, run, sweep, done, summary, notify, gateway)
                except RecordsError as error:
                    summary.stopped = summary.stopped or str(error)
            return summary


def enter(db: Database, sweep: Sweep, notify: Notify) -> None:
    """Registers the sweep. Corrected answers, and a corrected scorer, are applied to the stored episodes at once."""
    for notice in sweep.notices:
        notify(notice)
    register(db, sweep)
    if sweep.role != "agent":
        return
    done = "SELECT DISTINCT arm, task, scored FROM episode WHERE study = ? AND status = 'done' AND NOT superseded"
    stamps = [
        (slot, stamp)
        for *key, stamp in db.execute(done, sweep.study)
        if (slot := sweep.slots.get(tuple(key)))
    ]
    if any(slot.cell.served.outside for slot, _ in stamps):
        notify(
            "Recorded episodes of an outside server are reused. If it has changed in a way that its script, "
            "arguments, settings and reported version do not show, set a new toolset.version."
        )
    stale = {slot.task_id for slot, stamp in stamps if stamp != slot.scoring_stamp}
    _rescore(db, sweep, stale | outdated_tasks(db, sweep.study), notify)


def _rescore(db: Database, sweep: Sweep, tasks: set[str], notify: Notify) -> None:
    scorers, stored = (
        {slot.task_id: slot.cell.setup.scorer for slot in sweep.slots.values()},
        stored_scorers(db, False),
    )
    moves = rescore(db, sorted(tasks & scorers.keys()), lambda task: scorers[task.id])
    for task in sorted(tasks - scorers.keys()):
        with suppress(InputError):  # Another command's scorer may be gone. Its scores then stay a doubt.
            moves += rescore(db, [task], stored)
    if graders_of(db, sweep.study):
        from cuelab.sim.grading.scores import rescore_graded

        moves += rescore_graded(db, sweep.study)
    if tasks:
        moved = Counter(move.metric for move in moves if move.before is not None)
        metrics = f" ({', '.join(f'{name} {count:,}' for name, count in moved.items())})" if moved else ""
        notify(
            f"The scoring of {len(tasks):,} tasks changed, which moved {moved.total():,} stored scores{metrics}."
        )


def _prepare(cells: Sequence[Cell]) -> None:
    for each in {id(each): each for cell in cells for each in (cell.toolset, cell.model)}.values():
        each.prepare()


async def _run(
    db: Database,
    run: Run,
    sweep: Sweep,
    done: set[str],
    summary: Summary,
    notify: Notify,
    gateway: "Gateway | None",
) -> None:
    cap, concurrency = sweep.max_cost_usd, min(cell.config.concurrency for cell in sweep.cells)
    purse, halt = Purse(db, run, cap), Halt()
    paid_for, batcher = awaiting_episodes(db, sweep.study), None
    awaiting = [i for block in _missing(sweep, done) for i in block if i.id in paid_for] if paid_for else []
    if awaiting or any(cell.batched for cell in sweep.cells):
        from cuelab.sim.runner.batcher import Batcher

        batcher = Batcher(db, halt, notify)
    throttles = {name: Throttle(most or concurrency, rate) for name, (most, rate) in sweep.limits.items()}
    services = Services(purse, halt, throttles, notify, gateway, batcher)
    priced = all(cell.setup.prices for cell in sweep.cells)

    with progress(sweep.study, summary.episodes) as update, halt.on_signals():

        def show() -> None:
            summary.done, summary.failed = queue.counts["done"], queue.counts["failed"]
            ended = summary.reused + summary.done + queue.counts["elsewhere"]
            spend = f"${(purse.charged - purse.reserved) / NANO:,.2f}" + (f" of ${cap:,.2f}" if cap else "")
            failed = f", {summary.failed:,} failed" if summary.failed else ""
            note = (
                f"{ended:,} of {summary.episodes:,} episodes{failed}, {spend if priced else 'cost unknown'}"
            )
            update(ended + summary.failed, note)

        labels = {arm.id: arm.label for arm in arms_of(db, sweep.study, run.role) if arm.id in sweep.arms}
        warning = EarlyWarning(labels, summary.episodes - summary.reused, notify)
        queue = Queue(db, run, services, concurrency, show, warning)
        async with lag_recorded(run):
            await queue.run(awaiting, _missing(sweep, done | paid_for))
    summary.reused += queue.counts["elsewhere"]
    summary.last_error, summary.stopped = queue.last_error, halt.reason
    if purse.reached and not halt.reason:
        summary.stopped = (
            f"The next request could pass max_cost_usd={cap:g}, with ${purse.charged / NANO:,.4f} spent or "
            "possibly spent. Raise max_cost_usd to go on."
        )
    run.stopped = summary.stopped


def _missing(sweep: Sweep, done: set[str]) -> Iterator[list[Item]]:
    for block in sweep.blocks():
        items = (Item(sweep.episode_id(slot, repeat), slot, repeat) for slot, repeat in block)
        if missing := [item for item in items if item.id not in done]:
            yield missing
