"""The ways of playing an episode. Each makes its calls through a `CallRecorder`."""

from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Any, Protocol

from cuelab.agents import reading
from cuelab.agents.loop import Ending
from cuelab.sim.arms.sweep import ArmTask
from cuelab.sim.records.episode_rows import EpisodeRows
from cuelab.sim.runner.hosted import HostedRecorder
from cuelab.sim.runner.recorder import CallRecorder, HostedLoopBrokenError, Services
from cuelab.sim.runner.resuming import ResumedCalls, set_aside
from cuelab.toolsets.mcp.connection import connect

_BROKEN_LOOP_RETRIES = 2
"""Fewer than `model.retries`, since each of these is paid for."""


class Player(Protocol):
    async def __call__(self, log: EpisodeRows, arm_task: ArmTask, services: Services) -> Ending:
        """Goes on from the episode's records to its end. `StartOverError` asks for a fresh take."""


async def play_in_loop(log: EpisodeRows, arm_task: ArmTask, services: Services) -> Ending:
    """cuelab's own loop, in which a request may also be hosted or batched."""
    arm_run = arm_task.arm_run
    kind = HostedRecorder if arm_run.hosted or arm_run.batched or log.awaited() else CallRecorder
    retries = min(arm_run.config.model.retries, _BROKEN_LOOP_RETRIES)
    while True:
        if arm_run.hosted and log.calls:
            await log.db.write(lambda: set_aside(log, arm_run.toolset.state != "lost"))
        try:
            return await _take(log, arm_task, services, kind)
        except HostedLoopBrokenError:
            if (retries := retries - 1) < 0:
                raise


async def _take(log: EpisodeRows, arm_task: ArmTask, services: Services, kind: type[CallRecorder]) -> Ending:
    arm_run, agent = arm_task.arm_run, arm_task.arm_run.agent(arm_task.task)
    context = arm_run.context(arm_task.task, log.episode.repeat)
    async with AsyncExitStack() as stack:
        connection = arm_run.connection or await stack.enter_async_context(
            connect(arm_run.toolset, context, arm_run.served)
        )
        calls = ResumedCalls(kind(log, arm_run, agent.model, connection, context.seed, services))

        async def ask(request: str, schema: Mapping[str, Any] | None = None, document: str = "") -> Ending:
            asked = replace(agent, schema=schema) if schema else agent
            return await reading.answer(
                asked, calls, request, arm_run.parts or [document], arm_run.part_characters, arm_run.resplits
            )

        return await arm_run.setup.environment.task_set.play(arm_task.task, arm_run.templates, ask)
