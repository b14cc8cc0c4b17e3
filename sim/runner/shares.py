"""Divides a sweep among jobs that run in other processes or on other machines.

SQLite is unsafe on a network file system, so each job has a file of its own in a folder beside the database.
The launching process writes each job's share there, and merges what the jobs wrote.
"""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from cuelab.sim.config.job import Job
from cuelab.sim.records.database import Database
from cuelab.sim.records.merge import copy_episodes, merge_files
from cuelab.sim.records.rows import NANO, Run
from cuelab.sim.records.runs import is_alive
from cuelab.sim.records.studies import charge_of, done_episodes
from cuelab.sim.runner.cell import Cell
from cuelab.sim.runner.setup import by_study
from cuelab.sim.runner.study import Notify, Summary, enter, run_study
from cuelab.sim.runner.sweep import Sweep, opened
from cuelab.toolsets.errors import InputError
from cuelab.toolsets.hashing import hash_text


@dataclass(frozen=True)
class Share:
    episodes: list[str]
    max_cost_usd: float | None
    concurrency: int | None
    requests_per_minute: float | None


def jobs_folder(db: str) -> Path:
    return Path(f"{Path(db).expanduser().resolve()}.jobs")


def share_name(job: Job) -> str:
    return hash_text(" ".join(job.overrides))[:12]


async def divide(jobs: Sequence[Job], notify: Notify) -> set[str]:
    """Checks every arm, and writes the shares. Returns the ids of all the sweep's episodes."""
    setups, *others = by_study(jobs)
    if others:
        raise InputError("study: a launcher other than the default takes one study and one db at a time.")
    path = jobs[0].config.db
    if busy := collect(path, notify):
        raise InputError(
            f"db: {busy} jobs of an earlier command are still running. Wait for them, or cancel them."
        )
    clear(path)
    async with opened(setups) as sweep:
        if any(cell.config.model.loop == "provider" for cell in sweep.cells):
            raise InputError(
                "model.loop: public_url reaches one process, so hosted arms need the default launcher."
            )
        with Database(path, "create") as db:
            enter(db, sweep, notify)
            done = done_episodes(db, sweep.study)
            wanted, assigned = _assigned(sweep, jobs, done)
            _write_shares(db, sweep, assigned, jobs_folder(path))
            # Once here, so that the jobs find any index in the cache.
            for toolset in {id(cell.toolset): cell.toolset for cell, _ in assigned.values()}.values():
                toolset.prepare()
    return wanted


def _assigned(
    sweep: Sweep, jobs: Sequence[Job], done: set[str]
) -> tuple[set[str], dict[str, tuple[Cell, list[str]]]]:
    """An arm's episodes go round the jobs that differ from its own only in `shard`."""

    def unsharded(job: Job) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each for each in job.overrides if not each.startswith("shard=")))

    names: dict[tuple[str, ...], list[str]] = {}
    for job in jobs:
        names.setdefault(unsharded(job), []).append(share_name(job))
    wanted, assigned, dealt = set[str](), dict[str, tuple[Cell, list[str]]](), Counter[str]()
    for block in sweep.blocks():
        for slot, repeat in block:
            wanted.add(episode := sweep.episode_id(slot, repeat))
            if episode not in done:
                shards = names[unsharded(slot.cell.setup.job)]
                assigned.setdefault(shards[dealt[shards[0]] % len(shards)], (slot.cell, []))[1].append(
                    episode
                )
                dealt[shards[0]] += 1
    return wanted, assigned


def _write_shares(
    db: Database, sweep: Sweep, assigned: dict[str, tuple[Cell, list[str]]], folder: Path
) -> None:
    """What is left of the cap goes to the paid jobs by their number of episodes. Rates are shared evenly."""
    cap, spent = sweep.max_cost_usd, charge_of(db, sweep.study)
    paid = {
        name: len(ids)
        for name, (cell, ids) in assigned.items()
        if cell.setup.prices and not cell.setup.prices.free
    }
    users, limits = Counter(cell.model.provider for cell, _ in assigned.values()), sweep.limits
    for provider, count in users.items():
        if (most := limits[provider][0]) is not None and most < count:
            raise InputError(
                f"model.concurrency: {most} cannot be divided among {count} jobs. Raise it, or use fewer."
            )
    folder.mkdir(exist_ok=True)
    for name, (cell, episodes) in assigned.items():
        with Database(folder / f"{name}.db", "create") as own:
            copy_episodes(own, db, sweep.study, set(episodes))
            brought = charge_of(own, sweep.study)
        left = (
            None
            if cap is None
            else max(0, int(cap * NANO) - spent) * paid.get(name, 0) // max(1, sum(paid.values()))
        )
        (most, rate), count = limits[cell.model.provider], users[cell.model.provider]
        share = Share(
            episodes,
            None if left is None else (brought + left) / NANO,
            most and most // count,
            rate and rate / count,
        )
        (folder / f"{name}.json").write_text(json.dumps(asdict(share)))


async def run_share(job: Job, folder: Path, command: str, notify: Notify) -> Summary | None:
    """None if the job has no share: its episodes are done, or its arm is another job's too."""
    if not (file := folder / f"{share_name(job)}.json").exists():
        return None
    share = Share(**json.loads(file.read_text()))
    model = replace(
        job.config.model, concurrency=share.concurrency, requests_per_minute=share.requests_per_minute
    )
    config = replace(
        job.config, db=str(file.with_suffix(".db")), max_cost_usd=share.max_cost_usd, model=model
    )
    return await run_study(
        by_study([replace(job, config=config)])[0], command, notify, only=set(share.episodes)
    )


def collect(path: str, notify: Notify) -> int:
    """Merges the jobs' files, and returns how many are still in use."""
    busy = 0
    for file in sorted(jobs_folder(path).glob("*.db")):
        with Database(file) as own:
            if any(is_alive(own, run.id) for run in list(own.select(Run))):
                busy += 1
                continue
        if conflicts := merge_files(Path(path), [file]).conflicts:
            kept = file.replace(file.with_suffix(".conflict"))
            notify(f"Conflict in {conflicts[0]} The job's file is kept as {kept}.")
    return busy


def clear(path: str) -> None:
    """Removes the merged files. A job that was pre-empted may come back to its own, so not before all is done."""
    for pattern in ("*.json", "*.db"):
        for file in jobs_folder(path).glob(pattern):
            file.unlink()
    with suppress(OSError):
        jobs_folder(path).rmdir()
