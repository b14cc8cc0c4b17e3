"""Runs one episode: claims it, plays it from wherever its records end, and scores it."""

from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Any, Literal

from cuelab.agents import reading
from cuelab.agents.loop import Ending
from cuelab.agents.model import ProviderError
from cuelab.sim.records.database import Database
from cuelab.sim.records.ledger import Ledger
from cuelab.sim.records.rows import Episode, Run
from cuelab.sim.records.runs import is_alive
from cuelab.sim.runner.journal import Journal, Services, SpoiltError, StartOverError, awaited
from cuelab.sim.runner.sweep import Slot
from cuelab.sim.scoring.stored import save_scores, score_episode
from cuelab.toolsets.connection import connect
from cuelab.toolsets.errors import InputError, ToolServerError

_SPOILT_RETRIES = 2
"""Fewer than `model.retries`, since each of these is paid for."""


def claim(
    db: Database, run: Run, episode_id: str, slot: Slot, repeat: int
) -> Ledger | Literal["done", "busy"]:
    """Call it in a transaction, so that two runs never take the same episode."""
    episode = db.one(Episode, "id = ?", episode_id)
    if episode is None:
        variant = db.texts.put_json(slot.variant)
        episode = Episode(episode_id, run.study, run.role, slot.arm_id, slot.task_id, repeat, variant, run.id)
        ledger = Ledger.begin(db, episode)
    elif episode.status == "done":
        return "done"
    elif episode.status == "running" and episode.run != run.id and is_alive(db, episode.run):
        return "busy"
    else:
        ledger = Ledger.load(db, episode)
        episode.run, episode.status, episode.error = run.id, "running", None
        used_tools = any(call.kind == "tool" and call.take == episode.take for call in ledger.calls)
        episode.take += slot.cell.toolset.state == "lost" and used_tools
    ledger.save()
    return ledger


async def play(ledger: Ledger, slot: Slot, services: Services) -> None:
    episode, db = ledger.episode, ledger.db
    try:
        try:
            ending = await _played(ledger, slot, services)
        except StartOverError:
            episode.take += 1
            ending = await _played(ledger, slot, services)
    except (ProviderError, ToolServerError) as error:
        episode.status, episode.error = "failed", str(error)
        await db.write(ledger.save)
        return

    def finish() -> None:
        episode.status, episode.stop_reason = "done", ending.reason.value
        episode.answer = db.texts.put(ending.answer)
        if episode.role == "agent":
            scores = score_episode(slot.cell.setup.scorer, slot.task, ledger)
            save_scores(db, episode, scores, None)
            episode.scored = slot.scoring_stamp
        ledger.save()

    try:
        await db.write(finish)
    except InputError as error:
        # Its calls are recorded, so once the scorer is mended the episode ends without another.
        episode.status = "running"
        services.halt.stop(str(error))


async def _played(ledger: Ledger, slot: Slot, services: Services) -> Ending:
    cell = slot.cell
    if not (cell.hosted or cell.batched or awaited(ledger)):
        return await _take(ledger, slot, services, Journal)
    from cuelab.sim.runner.delegated import DelegatedJournal, set_aside

    retries = min(cell.config.model.retries, _SPOILT_RETRIES)
    while True:
        if cell.hosted and ledger.calls:
            await ledger.db.write(lambda: set_aside(ledger, cell.toolset.state != "lost"))
        try:
            return await _take(ledger, slot, services, DelegatedJournal)
        except SpoiltError:
            if (retries := retries - 1) < 0:
                raise


async def _take(ledger: Ledger, slot: Slot, services: Services, kind: type[Journal]) -> Ending:
    cell, agent = slot.cell, slot.cell.agent(slot.task)
    context = cell.context(slot.task, ledger.episode.repeat)
    async with AsyncExitStack() as stack:
        connection = cell.connection or await stack.enter_async_context(
            connect(cell.toolset, context, cell.served)
        )
        journal = kind(ledger, cell, agent.model, connection, context.seed, services)

        async def ask(request: str, schema: Mapping[str, Any] | None = None, document: str = "") -> Ending:
            asked = replace(agent, schema=schema) if schema else agent
            return await reading.answer(
                asked, journal, request, cell.parts or [document], cell.part_characters
            )

        return await cell.setup.equipment.task_set.play(slot.task, cell.templates, ask)
