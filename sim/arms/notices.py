"""What a sweep is told before its first call: the settings that run, and may not be what was meant."""

from collections.abc import Iterator, Sequence

from cuelab.sim.arms.arm_run import ASSUMED_CONTEXT_TOKENS, ArmRun


def notices(arm_runs: Sequence[ArmRun]) -> Iterator[str]:
    for arm_run in arm_runs:
        job = arm_run.setup.job
        yield from arm_run.setup.environment.task_set.notices
        yield from arm_run.served.notices
        if arm_run.served.document and not (arm_run.context_tokens or arm_run.config.toolset.part_tokens):
            yield (
                f"The model's context is not known, so {ASSUMED_CONTEXT_TOKENS:,} tokens are assumed. "
                "Set model.context_tokens."
            )
        if (
            arm_run.served.outside
            and job.choices.get("tasks") == "search"
            and "tasks=search" not in job.overrides
        ):
            yield (
                "The tasks are the default ones, which are the worked example's, and they go to your server. "
                "For your own, add tasks=file tasks.path=FILE."
            )
    cues = {run.cue.sentence for run in arm_runs if run.cue}
    if len(cues) > 1 and len({run.setup.job.choices.get("domain") for run in arm_runs if run.cue}) > 1:
        yield "These arms belong to different domains, whose cues differ. For one cue in all, set cue.text."
    offered = dict.fromkeys(tool.name for arm_run in arm_runs for tool in arm_run.ablated.offer.tools)
    tasks = (task for arm_run in arm_runs for task in arm_run.setup.tasks)
    expected = {name: task.id for task in tasks for name in _expected_tools(task.expected.get("tools"))}
    for name, task in expected.items():
        if not offered.keys() & name.split("/"):
            yield (
                f"The task {task} expects the tool {name}, which no arm offers, so it cannot be correct. "
                f"The tools are: {', '.join(offered) or 'none'}."
            )


def _expected_tools(tools: object) -> list[str]:
    """A plug-in's tasks may expect anything under this key."""
    return (
        [name for name in tools if isinstance(name, str) and name != "none"]
        if isinstance(tools, list)
        else []
    )
