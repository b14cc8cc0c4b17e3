"""Runs a study's recorded tool calls against today's toolset. No model is called, and nothing is written."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from cuelab.agents.messages import ToolCall
from cuelab.sim.config.job import Job
from cuelab.sim.config.recorded import check_recorded, recorded_job
from cuelab.sim.config.targets import Builder
from cuelab.sim.records import rows
from cuelab.sim.records.database import Database
from cuelab.sim.records.ledger import Ledger
from cuelab.sim.records.studies import arms_of
from cuelab.sim.runner.cell import ablation_of, episode_context
from cuelab.sim.runner.setup import equip
from cuelab.sim.scoring.stored import stored_task
from cuelab.sim.tasks.task import TaskSet
from cuelab.toolsets.ablation import Outfit
from cuelab.toolsets.connection import Connection, connect
from cuelab.toolsets.errors import ToolError, ToolServerError


@dataclass(frozen=True)
class Difference:
    arm: str
    episode: str
    call: int
    tool: str
    arguments: str
    recorded: str
    today: str


@dataclass
class Replayed:
    calls: int = 0
    differences: list[Difference] = field(default_factory=list)
    changed_tools: list[str] = field(default_factory=list)


async def replay_study(
    db: Database, study: str, overrides: Sequence[str], today: Job | None, trust: bool
) -> Replayed:
    replayed, builder = Replayed(), Builder()
    for arm in arms_of(db, study):
        behaviour = db.texts.get_json(arm.behaviour)
        job = recorded_job(db.texts.get_json(arm.config), overrides, today)
        if not (recorded_tools := behaviour["toolset"]["offer"]["tools"]):
            continue
        if not trust:
            check_recorded(
                job, ["toolset", *(group for group in ("engine", "corpus") if group in behaviour)], overrides
            )
        async for ledger, outfit, connection, seed in _episodes(db, arm, job, builder):
            if [
                vars(tool) for tool in outfit.offer.tools
            ] != recorded_tools and arm.label not in replayed.changed_tools:
                replayed.changed_tools.append(arm.label)
            calls = [call for _, call in sorted(ledger.outcomes().items()) if call.kind == "tool"]
            for number, call in enumerate((call for call in calls if call.status != "refused"), 1):
                if call.failure:
                    continue
                arguments, recorded = db.texts.get(str(call.arguments)), db.texts.get(str(call.result))
                try:
                    parsed = ToolCall("", call.name, arguments).parsed()
                    text = (await outfit.call(connection, call.name, parsed, f"{seed}/{number}")).text
                except (ToolError, ToolServerError) as error:
                    text = str(error)
                replayed.calls += 1
                if text != recorded:
                    replayed.differences.append(
                        Difference(arm.label, call.episode, call.seq, call.name, arguments, recorded, text)
                    )
    return replayed


async def _episodes(
    db: Database, arm: rows.Arm, job: Job, builder: Builder
) -> AsyncIterator[tuple[Ledger, Outfit, Connection, str]]:
    """Each episode with its tools. The tasks come from the records, so their file need not be there."""
    async with AsyncExitStack() as stack:
        opened: dict[int, tuple[Outfit, Connection]] = {}
        for row in list(db.select(rows.Task, "id IN (SELECT task FROM episode WHERE arm = ?)", arm.id)):
            task, task_set = stored_task(db, row), TaskSet()
            task_set.tasks, task_set.answer_tags = (
                [task],
                frozenset(db.texts.get_json(row.scoring)["answer_tags"]),
            )
            toolset = equip(job, builder, task_set).toolset.value
            for episode in list(
                db.select(rows.Episode, "task = ? AND arm = ? AND NOT superseded", row.id, arm.id)
            ):
                context = episode_context(toolset, task, job.config.seed, episode.repeat)
                async with AsyncExitStack() as own:
                    if id(toolset) not in opened:
                        toolset.prepare()
                    if id(toolset) not in opened or toolset.state != "none":
                        connection = await (stack if toolset.state == "none" else own).enter_async_context(
                            connect(toolset, context)
                        )
                        opened[id(toolset)] = (
                            Outfit(await connection.offer(), ablation_of(job.config)),
                            connection,
                        )
                    yield Ledger.load(db, episode), *opened[id(toolset)], context.seed
