"""Has another program play an episode, with the arm's tools and a proxy to the arm's model."""

import asyncio
import os
import secrets
from pathlib import Path

from cuelab.agents.budget import StopReason
from cuelab.agents.loop import ENDINGS, Ending
from cuelab.agents.messages import Finish, Reply
from cuelab.agents.model import ContextOverflowError, ProviderError
from cuelab.agents.outside.agent import SERVER, AgentError, Brief, Launch, OutsideAgent, bare_environment
from cuelab.agents.providers.hosted import TOKEN_PREFIX, without_tokens
from cuelab.agents.providers.relay import routes_of
from cuelab.agents.unparsed_calls import is_unparsed_call
from cuelab.sim.arms.sweep import ArmTask
from cuelab.sim.arms.workdirs import scratch_folder
from cuelab.sim.records.episode_rows import EpisodeRows
from cuelab.sim.runner.gateway import ToolSession
from cuelab.sim.runner.outside_recorder import OutsideRecorder
from cuelab.sim.runner.proxy import Proxy
from cuelab.sim.runner.recorder import Services
from cuelab.sim.runner.surroundings import Surroundings, surroundings
from cuelab.sim.tasks.task import Task
from cuelab.toolsets.common.files import MIB
from cuelab.toolsets.common.processes import MAX_OUTPUT_BYTES, Finished, run_process
from cuelab.toolsets.common.secrets import scrubbed
from cuelab.toolsets.common.secrets import secrets as known_secrets
from cuelab.toolsets.common.workdir import with_workdir

_SHOWN_CHARACTERS = 1000


async def play_outside(log: EpisodeRows, arm_task: ArmTask, services: Services) -> Ending:
    """A program cannot be given its earlier calls again, so an episode that has any starts over."""
    agent, gateway = arm_task.arm_run.outside, services.agents_gateway
    assert agent is not None and gateway is not None, "a run with an outside agent serves it"
    log.episode.take += any(call.take == log.episode.take for call in log.calls)
    token = TOKEN_PREFIX + secrets.token_hex(24)
    async with surroundings(log, arm_task) as around, scratch_folder("cuelab-home-", as_home=True) as home:
        recorder = OutsideRecorder(log, around, services)
        proxy = Proxy(routes_of(recorder.wire), recorder.forward)
        brief = _brief(around, arm_task.task, Path(home), gateway.url, token)
        offer = around.arm_run.offer(around.context)
        clock = asyncio.create_task(recorder.watch_clock())
        try:
            async with gateway.admitting(token, ToolSession(offer, recorder.use, proxy)):
                finished = await _run(agent.launch(brief), brief, around, recorder.stop)
            if proxy.under_way:
                await asyncio.wait(proxy.under_way)
        finally:
            for task in (tasks := [clock, *proxy.under_way]):
                task.cancel()
            await asyncio.wait(tasks)
        return _ending(agent, recorder, finished, proxy.turned_away)


def _brief(around: Surroundings, task: Task, home: Path, url: str, token: str) -> Brief:
    """The server's instructions are left to the client, as they are outside a study."""
    arm_run, workdir, model = around.arm_run, around.context.workdir, around.arm_run.config.model
    return Brief(
        request=with_workdir(arm_run.setup.environment.task_set.request(task, arm_run.templates), workdir),
        system=with_workdir(arm_run.cued_system(task), workdir),
        home=home,
        mcp_url=f"{url}/mcp/{token}",
        has_tools=bool(arm_run.ablated.offer.tools),
        base_url=url,
        token=token,
        model=arm_run.model_name,
        max_tokens=arm_run.model.max_tokens,
        effort=model.effort,
        retries=model.retries,
    )


async def _run(launch: Launch, brief: Brief, around: Surroundings, stop: asyncio.Event) -> Finished:
    (empty := brief.home / "work").mkdir()
    workdir = around.context.workdir or str(empty)
    env = {
        **{name: os.environ[name] for name in around.arm_run.config.agent.env},
        **bare_environment(brief.home),
        "CUELAB_MCP_URL": brief.mcp_url,
        "OPENAI_BASE_URL": f"{brief.base_url}/v1",
        "OPENAI_API_KEY": brief.token,
        "ANTHROPIC_BASE_URL": brief.base_url,
        "ANTHROPIC_API_KEY": brief.token,
        **launch.env,
    }
    try:
        return await run_process(
            [with_workdir(word, workdir) for word in launch.command], workdir, env, stop, launch.stdin
        )
    except (OSError, ValueError) as error:
        raise AgentError(f"The agent cannot start: {error}.") from None


def _ending(agent: OutsideAgent, recorder: OutsideRecorder, finished: Finished, turned_away: str) -> Ending:
    ended, last = recorder.ended, recorder.last
    known = known_secrets(recorder.arm_run.config.agent.env)
    stdout, stderr = (
        str(scrubbed(without_tokens(text), known)) for text in (finished.stdout, finished.stderr)
    )
    said = last.text if isinstance(last, Reply) else ""
    if isinstance(ended, StopReason):
        return Ending(ended, said)
    if ended is not None and not isinstance(ended, AgentError):
        raise ended
    # A program may give up on a reply that was cut off or refused. That is the model's ending, and no crash.
    cut_short = (
        ENDINGS.get(last.finish) if isinstance(last, Reply) and last.finish is not Finish.TOOL_CALLS else None
    )
    cut_short = StopReason.CONTEXT if isinstance(last, ContextOverflowError) else cut_short
    try:
        if ended is not None:
            raise ended
        if finished.flooded:
            raise AgentError(f"wrote more than {MAX_OUTPUT_BYTES // MIB} MiB")
        if status := finished.status:
            raise AgentError(
                f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
            )
        answer = agent.answer(stdout)
        if isinstance(last, ProviderError) and not (cut_short or recorder.meter.turns):
            raise AgentError("got no reply from its model")
    except AgentError as error:
        if cut_short and ended is None:
            return Ending(cut_short, said)
        notes = {"Its last request": last if isinstance(last, ProviderError) else "", "Proxy": turned_away}
        notes |= {"It said": agent.complaint(stdout[-MIB:]), "Its stderr": stderr[-4 * _SHOWN_CHARACTERS :]}
        shown = (
            f" {name}: {' '.join(str(text).split())[-_SHOWN_CHARACTERS:]}"
            for name, text in notes.items()
            if text
        )
        raise AgentError(f"{agent.title} {error}.{''.join(shown)}") from None
    names = [tool.name for tool in recorder.arm_run.ablated.offer.tools]
    if not cut_short and is_unparsed_call(
        answer, [*names, *(f"mcp__{SERVER}__{name}" for name in names)], recorder.meter.tool_calls > 0
    ):
        return Ending(StopReason.UNPARSED_CALL, answer)
    if cut_short or not answer.strip():
        return Ending(cut_short or StopReason.EMPTY_REPLY, answer)
    return Ending(StopReason.BUDGET if recorder.refused else StopReason.ANSWER, answer)
