"""The job of a model that only writes, as a grader, a drafter or a proposer does."""

from dataclasses import replace

from cuelab.sim.config.job import Job
from cuelab.sim.config.schema import (
    AgentConfig,
    BudgetConfig,
    CueConfig,
    StopConfig,
    Target,
    TasksConfig,
    ToolsetConfig,
)


def plain_job(job: Job, system: str, templates: dict[str, str]) -> Job:
    """It keeps the model, the study and the limits, and has no tools, cue or outside agent."""
    config = replace(
        job.config,
        study=job.study,
        repeats=1,
        stop=StopConfig(),
        prompt=replace(job.config.prompt, system=system, file=None),
        cue=CueConfig(),
        agent=AgentConfig(),
        toolset=ToolsetConfig("cuelab.toolsets.toolset.Toolset"),
        tasks=TasksConfig(templates=templates, scorer=Target("cuelab.sim.scoring.scorer.Scorer")),
        budget=BudgetConfig(seconds=job.config.budget.seconds),
    )
    return Job(config, {"model": job.choices["model"], "toolset": "none", "corpus": "none"})
