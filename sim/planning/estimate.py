"""The arms and episodes of a sweep, and what those still to run would cost."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cuelab.agents.usage import Usage
from cuelab.sim.config.job import Job
from cuelab.sim.planning import billing, rehearsal
from cuelab.sim.planning.billing import Spend, total
from cuelab.sim.records.database import Database
from cuelab.sim.records.factors import Declared, named
from cuelab.sim.records.rows import NANO
from cuelab.sim.records.studies import arms_of, charge_of, done_episodes
from cuelab.sim.runner.cell import Cell
from cuelab.sim.runner.delegation import check_delegation
from cuelab.sim.runner.setup import by_study
from cuelab.sim.runner.sweep import Slot, Sweep, opened
from cuelab.toolsets.hashing import hash_json

RECORDS, LIKE_ARMS, ASSUMED = "records", "like arms", "assumed"
_SAMPLE = 500
"""Recorded episodes of one arm and kind of task. More would not move their mean."""
_BASES = {
    RECORDS: "An arm with records uses the mean tokens of its episodes on that kind of task, at today's prices.",
    LIKE_ARMS: "Like arms are recorded ones with the same model, toolset, corpus and budget.",
    ASSUMED: rehearsal.ASSUMED,
}
Episodes = list[list[Usage]]


@dataclass
class ArmPlan:
    arm: str
    episodes: int = 0
    recorded: int = 0
    spend: Spend = field(default_factory=Spend)
    """Of the episodes that are not recorded."""
    basis: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class StudyPlan:
    study: str
    db: str
    arms: list[ArmPlan]
    assumptions: list[str]
    notices: list[str]

    @property
    def whole(self) -> ArmPlan:
        episodes, recorded = sum(arm.episodes for arm in self.arms), sum(arm.recorded for arm in self.arms)
        return ArmPlan("all", episodes, recorded, total(arm.spend for arm in self.arms))


@dataclass
class _Past:
    """What the records already hold of the study."""

    done: set[str] = field(default_factory=set)
    declared: dict[str, Declared] = field(default_factory=dict)
    charged: float = 0.0
    episodes: dict[tuple[str, str], Episodes] = field(default_factory=lambda: defaultdict(list))
    """By kind of task and arm, and again by kind of task and likeness."""


async def plan_sweep(jobs: Sequence[Job]) -> list[StudyPlan]:
    # The key is no part of an arm, so the plan is of the same episodes without one.
    keyless = [
        replace(job, config=replace(job.config, model=replace(job.config.model, api_key_env=None)))
        for job in jobs
    ]
    plans = []
    for setups in by_study(keyless, paying=False):
        path = setups[0].job.config.db
        async with opened(setups) as sweep:
            for cell in sweep.cells:
                check_delegation(cell)
            plans.append(await _plan(sweep, path, _past(path, sweep.study)))
    return plans


async def _plan(sweep: Sweep, path: str, past: _Past) -> StudyPlan:
    # The labels are those that the arms will have beside the recorded ones.
    declared = past.declared | {arm: own.declared for arm, (own, _) in sweep.arms.items()}
    labels = dict(zip(declared, (naming.label for naming in named(list(declared.values()))), strict=True))
    arms = {arm: ArmPlan(labels[arm]) for arm in sweep.arms}
    likeness = {arm: _likeness(own.behaviour) for arm, (own, _) in sweep.arms.items()}
    means: dict[tuple[Cell, str], Spend] = {}
    sent: dict[str, set[int]] = defaultdict(set)
    for slot in sweep.slots.values():
        plan, cell, kind = arms[slot.arm_id], slot.cell, slot.task.kind
        recorded = (
            sum(sweep.episode_id(slot, n) in past.done for n in range(slot.repeats)) if past.done else 0
        )
        plan.episodes += slot.repeats
        plan.recorded += recorded
        if not (left := slot.repeats - recorded):
            continue
        own = past.episodes[kind, slot.arm_id]
        if sample := own or past.episodes[kind, likeness[slot.arm_id]]:
            if (cell, kind) not in means:
                means[cell, kind] = total(_priced(cell, episode) for episode in sample) * (1 / len(sample))
            plan.spend += means[cell, kind] * left
        else:
            plan.spend += await _assumed(slot, left, sent[slot.arm_id])
        plan.basis = list(dict.fromkeys([*plan.basis, RECORDS if own else LIKE_ARMS if sample else ASSUMED]))
    planned = list(arms.values())
    notices = [*sweep.notices, *_warnings(sweep, planned, past.charged)]
    return StudyPlan(sweep.study, path, planned, _assumptions(sweep, planned), notices)


async def _assumed(slot: Slot, episodes: int, sent: set[int]) -> Spend:
    phases = await rehearsal.openings(slot.cell, slot.task)
    first, later = (_priced(slot.cell, rehearsal.assumed_usages(slot.cell, phases, sent)) for _ in range(2))
    return first + later * (episodes - 1)


def _priced(cell: Cell, usages: Iterable[Usage]) -> Spend:
    prices = cell.prices
    return total(Spend.of(usage, prices.at(usage.input_tokens or 0) if prices else None) for usage in usages)


def _likeness(behaviour: Mapping[str, Any]) -> str:
    """Arms that differ only in wording use about as many tokens."""
    tools = behaviour["toolset"]
    return hash_json([tools["class"], tools["source"], *map(behaviour.get, ("model", "corpus", "budget"))])


def _past(path: str, study: str) -> _Past:
    past = _Past()
    if not Path(path).expanduser().exists():
        return past
    with Database(path) as db, db.snapshot():
        past.done = done_episodes(db, study)
        past.charged = charge_of(db, study) / NANO
        arms = arms_of(db, study)
        past.declared = {arm.id: Declared(**db.texts.get_json(arm.declared)) for arm in arms}
        likeness = {arm.id: _likeness(db.texts.get_json(arm.behaviour)) for arm in arms}
        episodes = """SELECT e.id, e.take, e.arm, t.kind FROM episode e JOIN task t ON t.id = e.task
            WHERE e.study = ? AND e.role = 'agent' AND e.status = 'done' AND NOT e.superseded ORDER BY e.id"""
        calls = """SELECT input_tokens, cached_tokens, cache_write_tokens, output_tokens FROM call
            WHERE episode = ? AND take = ? AND kind = 'model' AND status = 'ok'"""
        for episode, take, arm, kind in db.execute(episodes, study):
            if len(past.episodes[kind, arm]) < _SAMPLE:
                usages = [Usage(*row) for row in db.execute(calls, episode, take)]
                if usages and all(usage.complete for usage in usages):
                    past.episodes[kind, arm].append(usages)
                    past.episodes[kind, likeness[arm]].append(usages)
    return past


def _assumptions(sweep: Sweep, arms: Sequence[ArmPlan]) -> list[str]:
    bases = {basis for arm in arms for basis in arm.basis}
    said = [text for basis, text in _BASES.items() if basis in bases]
    if ASSUMED in bases:
        said += [billing.CACHING] + [billing.HOSTING] * any(cell.hosted for cell in sweep.cells)
    if bases:
        said += [billing.BATCHING] * any(cell.batched for cell in sweep.cells)
        said.append("Retries and graders are not counted, and an unfinished episode counts in full.")
    return said


def _warnings(sweep: Sweep, arms: Sequence[ArmPlan], charged: float) -> list[str]:
    cost = total(arm.spend for arm in arms).cost_usd
    if cost is None:
        return ["A model has no known price. Set model.price.input and model.price.output."]
    if cost and (cap := sweep.max_cost_usd) is not None and charged + cost > cap:
        return [f"With ${charged:,.2f} spent so far, max_cost_usd={cap:g} would stop this run early."]
    return []
