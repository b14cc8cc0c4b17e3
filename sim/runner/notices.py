"""What a sweep is told before its first call: the settings that run, and may not be what was meant."""

from collections.abc import Iterator, Sequence

from cuelab.sim.runner.cell import ASSUMED_CONTEXT_TOKENS, Cell


def notices(cells: Sequence[Cell]) -> Iterator[str]:
    for cell in cells:
        job = cell.setup.job
        yield from cell.setup.equipment.task_set.notices
        yield from cell.served.notices
        if cell.served.document and not (cell.context_tokens or cell.config.toolset.part_tokens):
            yield (
                f"The model's context is not known, so {ASSUMED_CONTEXT_TOKENS:,} tokens are assumed. "
                "Set model.context_tokens."
            )
        if (
            cell.served.outside
            and job.choices.get("tasks") == "search"
            and "tasks=search" not in job.overrides
        ):
            yield (
                "The tasks are the default ones, which ask for Magic cards, and they go to your server. "
                "For your own, add tasks=file tasks.path=FILE."
            )
    offered = dict.fromkeys(tool.name for cell in cells for tool in cell.outfit.offer.tools)
    tasks = (task for cell in cells for task in cell.setup.tasks)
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
