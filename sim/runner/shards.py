"""Divides a sweep among jobs that run in other processes or on other machines.

SQLite is unsafe on a network file system, so each job has a file of its own in a folder beside the database.
The launching process writes each job's shard there, and merges what the jobs wrote.
"""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from cuelab.sim.arms.arm_run import ArmRun
from cuelab.sim.arms.setup import by_study
from cuelab.sim.arms.sweep import Sweep, open_sweep
from cuelab.sim.config.job import Job
from cuelab.sim.records.database import Database
from cuelab.sim.records.merge import copy_episodes, merge_files
from cuelab.sim.records.rows import NANO, Run
from cuelab.sim.records.runs import is_alive
from cuelab.sim.records.studies import charge_of, done_episodes
from cuelab.sim.runner.study import Notify, Summary, enter, run_study
from cuelab.toolsets.common.errors import InputError
from cuelab.toolsets.common.hashing import hash_text


@dataclass(frozen=True)
class Shard:
    episodes: list[str]
    max_cost_usd: float | None
    concurrency: int | None
    requests_per_minute: float | None


def jobs_folder(db: str) -> Path:
    return Path(f"{Path(db).expanduser().resolve()}.jobs")


def shard_name(job: Job) -> str:
    return hash_text(" ".join(job.overrides))[:12]


async def divide(jobs: Sequence[Job], notify: Notify) -> set[str]:
    """Checks every arm, and writes the shards. Returns the ids of all the sweep's episodes."""
    setups, *others = by_study(jobs)
    if others:
        raise InputError("study: a launcher other than the default takes one study and one db at a time.")
    path = jobs[0].config.db
    if busy := collect(path, notify):
        raise InputError(
            f"db: {busy} jobs of an earlier command are still running. Wait for them, or cancel them."
        )
    clear(path)
    async with open_sweep(setups) as sweep:
        if any(arm_run.config.model.loop == "provider" for arm_run in sweep.arm_runs):
            raise InputError(
                "model.loop: public_url reaches one process, so hosted arms need the default launcher."
            )
        with Database(path, "create") as db:
            enter(db, sweep, notify)
            done = done_episodes(db, sweep.study)
            wanted, assigned = _assigned(sweep, jobs, done)
            _write_shards(db, sweep, assigned, jobs_folder(path))
            # Once here, so that the jobs find any index in the cache.
            for toolset in {
                id(arm_run.toolset): arm_run.toolset for arm_run, _ in assigned.values()
            }.values():
                toolset.prepare()
    return wanted


def _assigned(
    sweep: Sweep, jobs: Sequence[Job], done: set[str]
) -> tuple[set[str], dict[str, tuple[ArmRun, list[str]]]]:
    """An arm's episodes go round the jobs that differ from its own only in `shard`."""

    def unsharded(job: Job) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each for each in job.overrides if not each.startswith("shard=")))

    names: dict[tuple[str, ...], list[str]] = {}
    for job in jobs:
        names.setdefault(unsharded(job), []).append(shard_name(job))
    wanted, assigned, dealt = set[str](), dict[str, tuple[ArmRun, list[str]]](), Counter[str]()
    for block in sweep.blocks():
        for arm_task, repeat in block:
            wanted.add(episode := sweep.episode_id(arm_task, repeat))
            if episode not in done:
                shards = names[unsharded(arm_task.arm_run.setup.job)]
                assigned.setdefault(shards[dealt[shards[0]] % len(shards)], (arm_task.arm_run, []))[1].append(
                    episode
                )
                dealt[shards[0]] += 1
    return wanted, assigned


def _write_shards(
    db: Database, sweep: Sweep, assigned: dict[str, tuple[ArmRun, list[str]]], folder: Path
) -> None:
    """What is left of the cap goes to the paid jobs by their number of episodes. Rates are shared evenly."""
    cap, spent = sweep.max_cost_usd, charge_of(db, sweep.study)
    paid = {
        name: len(ids)
        for name, (arm_run, ids) in assigned.items()
        if arm_run.setup.prices and not arm_run.setup.prices.free
    }
    users, limits = Counter(arm_run.model.provider for arm_run, _ in assigned.values()), sweep.limits
    for provider, count in users.items():
        if (most := limits[provider][0]) is not None and most < count:
            raise InputError(
                f"model.concurrency: {most} cannot be divided among {count} jobs. Raise it, or use fewer."
            )
    folder.mkdir(exist_ok=True)
    for name, (arm_run, episodes) in assigned.items():
        with Database(folder / f"{name}.db", "create") as own:
            copy_episodes(own, db, sweep.study, set(episodes))
            brought = charge_of(own, sweep.study)
        left = (
            None
            if cap is None
            else max(0, int(cap * NANO) - spent) * paid.get(name, 0) // max(1, sum(paid.values()))
        )
        (most, rate), count = limits[arm_run.model.provider], users[arm_run.model.provider]
        shard = Shard(
            episodes,
            None if left is None else (brought + left) / NANO,
            most and most // count,
            rate and rate / count,
        )
        (folder / f"{name}.json").write_text(json.dumps(asdict(shard)))


async def run_shard(job: Job, folder: Path, command: str, notify: Notify) -> Summary | None:
    """None if the job has no shard: its episodes are done, or its arm is another job's too."""
    if not (file := folder / f"{shard_name(job)}.json").exists():
        return None
    shard = Shard(**json.loads(file.read_text()))
    model = replace(
        job.config.model, concurrency=shard.concurrency, requests_per_minute=shard.requests_per_minute
    )
    config = replace(
        job.config, db=str(file.with_suffix(".db")), max_cost_usd=shard.max_cost_usd, model=model
    )
    return await run_study(
        by_study([replace(job, config=config)])[0], command, notify, only=set(shard.episodes)
    )


def collect(path: str, notify: Notify) -> int:
    """Merges the jobs' files, and returns how many are still in use."""
    busy = 0
    for file in sorted(jobs_folder(path).glob("*.db")):
        with Database(file) as own:
            if any(is_alive(own, run.id) for run in own.find(Run)):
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
