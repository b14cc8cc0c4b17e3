"""One arm's toolset as an MCP server, with no model and no records."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict
from typing import Any

from mcp.server import Server

from cuelab.sim.config.job import Job
from cuelab.sim.config.targets import Builder
from cuelab.sim.config.wording import about_cards
from cuelab.sim.runner.cell import OMISSION_SWEEPS, ablation_of, episode_context
from cuelab.sim.runner.setup import equip, placed_cue
from cuelab.sim.tasks.task import Task, TaskSet
from cuelab.toolsets.ablation import Outfit
from cuelab.toolsets.connection import connect
from cuelab.toolsets.errors import InputError, ToolServerError
from cuelab.toolsets.serving import outfit_server


@asynccontextmanager
async def served(job: Job, task_id: str | None) -> AsyncIterator[Server[Any]]:
    """The task matters to a toolset that works on one, such as a deck's library."""
    config = job.config
    if config.cue.place == "system":
        raise InputError("cue: a server cannot write its client's system prompt. Use cue=server or cue=tool.")
    if config.toolset.without in OMISSION_SWEEPS:
        raise InputError(
            "toolset.without: this makes a sweep, and a server is one arm. Name what to leave out."
        )
    # The default tasks are made of cards, and say which roles the card tools hide.
    taskless = job.choices.get("tasks") == "search" and not about_cards(asdict(config))
    equipment = equip(job, Builder(), TaskSet() if taskless else None)
    toolset, tasks = equipment.toolset.value, equipment.task_set.tasks or [Task("", "")]
    if (task := next((task for task in tasks if task_id in (None, task.id)), None)) is None:
        known = ", ".join(task.id for task in tasks[:5]) or "none"
        raise InputError(f"--task: there is no task {task_id}. The first ones are: {known}.")
    context = episode_context(toolset, task, config.seed, 0)
    try:
        async with connect(toolset, context) as connection:
            outfit = Outfit(await connection.offer(), ablation_of(config))
            if not (outfit.offer.tools or outfit.offer.document):
                raise InputError("toolset: this arm has no tools, so there is nothing to serve.")
            cue = placed_cue(config, outfit)
            toolset.prepare()
            yield outfit_server(connection, outfit, cue, context.seed)
    except ToolServerError as error:
        raise InputError(f"toolset: {error}") from None
