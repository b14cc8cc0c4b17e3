"""A checked sweep: its cells, its distinct arms and the episodes that it asks for."""

import random
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import asdict, dataclass, field
from functools import reduce
from typing import Any

from cuelab.sim.config.job import Job, key_of
from cuelab.sim.records.factors import named
from cuelab.sim.records.rows import identity
from cuelab.sim.runner.cell import Cell, episode_context
from cuelab.sim.runner.identity import ADDRESSES, Identity, identify
from cuelab.sim.runner.notices import notices
from cuelab.sim.runner.setup import Setup
from cuelab.sim.runner.sources import Sources
from cuelab.sim.tasks.task import Task
from cuelab.toolsets.connection import Connection, Offer, connect
from cuelab.toolsets.errors import InputError, ToolServerError
from cuelab.toolsets.hashing import hash_json


@dataclass(eq=False)
class Slot:
    """One arm on one task. Its episodes differ only in their repeat."""

    cell: Cell
    task: Task
    arm_id: str
    task_id: str
    occurrence: int
    variant: dict[str, Any]
    variant_hash: str
    repeats: int
    scoring_stamp: str = ""
    """Set when the sweep is registered."""


@dataclass
class Sweep:
    study: str
    role: str
    sources: Sources
    arms: dict[str, tuple[Identity, Cell]] = field(default_factory=dict)
    slots: dict[tuple[str, str], Slot] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)

    @property
    def cells(self) -> list[Cell]:
        return list(dict.fromkeys(slot.cell for slot in self.slots.values()))

    @property
    def labels(self) -> dict[str, str]:
        """As they would be in a study of these arms alone."""
        namings = named([each.declared for each, _ in self.arms.values()])
        return {arm: naming.label for arm, naming in zip(self.arms, namings, strict=True)}

    @property
    def max_cost_usd(self) -> float | None:
        """The strictest that any arm sets."""
        caps = (cell.config.max_cost_usd for cell in self.cells)
        return min((cap for cap in caps if cap is not None), default=None)

    @property
    def limits(self) -> dict[str, tuple[int | None, float | None]]:
        """For each provider, the strictest concurrency and rate that any arm sets."""
        cells, limits = self.cells, {}
        for provider in {cell.model.provider for cell in cells}:
            models = [cell.config.model for cell in cells if cell.model.provider == provider]
            limits[provider] = (
                min((m.concurrency for m in models if m.concurrency), default=None),
                min((m.requests_per_minute for m in models if m.requests_per_minute), default=None),
            )
        return limits

    def episode_id(self, slot: Slot, repeat: int) -> str:
        return identity(self.study, slot.arm_id, slot.task_id, slot.variant_hash, repeat)

    def blocks(self) -> Iterator[list[tuple[Slot, int]]]:
        """One task and repeat across all arms, in a seeded order, so that drift cannot pass for an effect."""
        by_task: dict[str, list[Slot]] = {}
        for slot in self.slots.values():
            by_task.setdefault(slot.task.id, []).append(slot)
        groups, rng = list(by_task.values()), random.Random(self.cells[0].config.seed)
        for repeat in range(max(slot.repeats for slot in self.slots.values())):
            for group in rng.sample(groups, len(groups)):
                yield [(slot, repeat) for slot in rng.sample(group, len(group)) if repeat < slot.repeats]


@asynccontextmanager
async def opened(setups: Sequence[Setup], role: str = "agent") -> AsyncIterator[Sweep]:
    """Asks each server what it offers, since that is part of an arm, and keeps the shared ones open."""
    stack = AsyncExitStack()
    try:
        offers: dict[int, tuple[Offer, Connection | None]] = {}
        cells: list[Cell] = []
        for setup in setups:
            if (key := id(setup.equipment.toolset.value)) not in offers:
                offers[key] = await _offered(setup, stack)
            cells += Cell(setup, *offers[key]).expanded()
        for model in {id(cell.model): cell.model for cell in cells}.values():
            stack.push_async_callback(model.close)
        yield _sweep(cells, role)
    finally:
        await stack.aclose()


async def _offered(setup: Setup, stack: AsyncExitStack) -> tuple[Offer, Connection | None]:
    toolset = setup.equipment.toolset.value
    connecting = connect(toolset, episode_context(toolset, setup.tasks[0], setup.job.config.seed, 0))
    try:
        if toolset.state == "none":
            shared = await stack.enter_async_context(connecting)
            return await shared.offer(), shared
        async with connecting as connection:
            return await connection.offer(), None
    except ToolServerError as error:
        raise InputError(f"toolset: {error}") from None


def _sweep(cells: Sequence[Cell], role: str) -> Sweep:
    study = cells[0].setup.job.study
    sweep = Sweep(study, role, Sources.of_study(cells[0].config.db, study))
    one_default = len({cell.setup.equipment.task_set.tool_calls for cell in cells}) == 1
    merged: dict[str, set[str]] = {}
    for cell in cells:
        cell.check()
        own = identify(cell, one_default, sweep.sources)
        arm_id = identity(sweep.study, role, own.behaviour)
        first = sweep.arms.setdefault(arm_id, (own, cell))[1]
        if differences := _differences(first.setup.job, cell.setup.job):
            _check_addresses(first, cell)
            merged.setdefault(arm_id, set()).update(differences)
        for slot in _slots(cell, arm_id, own, sweep.study):
            known = sweep.slots.setdefault((arm_id, slot.task_id), slot)
            known.repeats = max(known.repeats, slot.repeats)
    sweep.notices = [*notices(cells), *sweep.sources.notices]
    labels = sweep.labels
    for arm_id, keys in merged.items():
        sweep.notices.append(f"{labels[arm_id]} runs once, as {' and '.join(sorted(keys))} cannot change it.")
    sweep.notices = list(dict.fromkeys(sweep.notices))
    return sweep


def _slots(cell: Cell, arm_id: str, own: Identity, study: str) -> Iterator[Slot]:
    chosen, occurrences = {task.id: task for task in cell.setup.tasks}, Counter[str]()
    shared = {"budget": asdict(cell.budget), "templates": hash_json(cell.config.tasks.templates)}
    for task in cell.setup.equipment.task_set.tasks:
        seen = hash_json(task.seen)
        occurrence = occurrences[seen]
        occurrences[seen] += 1
        if task.id in chosen:
            variant = {**shared, "toolset": hash_json(cell.toolset.variant(cell.context(task, 0)))}
            task_id = identity(study, own.behaviour.get("corpus"), task.seen, occurrence)
            yield Slot(
                cell,
                chosen[task.id],
                arm_id,
                task_id,
                occurrence,
                variant,
                hash_json(variant),
                cell.config.repeats,
            )


def _differences(first: Job, second: Job) -> set[str]:
    keys = map(key_of, set(first.overrides) ^ set(second.overrides))
    return {key for key in keys if key.partition(".")[0] not in ("tasks", "repeats", "shard")}


def _check_addresses(first: Cell, second: Cell) -> None:
    for key in ADDRESSES:
        group, name = key.split(".")
        built = first.setup.model if group == "model" else first.setup.equipment.toolset
        values = [reduce(getattr, (group, name), cell.config) for cell in (first, second)]
        if name in built.settings and values[0] != values[1]:
            raise InputError(
                f"{key}: two arms differ only in this, and an address is no part of an arm. To compare them, "
                f"give each a YAML file with its own {group}.version."
            )
