"""`cuelab run`: a Hydra app."""

import asyncio
import os
import shlex
import sys
from collections.abc import Callable, Sequence

import hydra
from hydra._internal.utils import get_args_parser
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from cuelab.sim.config import guards
from cuelab.sim.config.compose import Composer, explained
from cuelab.sim.config.job import Job
from cuelab.toolsets.errors import InputError


def run(arguments: list[str]) -> int:
    # Hydra's parser takes overrides only in one unbroken row, and here flags may stand anywhere.
    parsed = get_args_parser().parse_intermixed_args(arguments)
    flags = [argument for argument in arguments if argument not in parsed.overrides]
    overrides = guards.checked_overrides(parsed.overrides)
    composer = Composer(parsed.config_dir, parsed.config_name or "config")
    flags += ["--config-dir", str(composer.folder)] if composer.folder else []
    command = shlex.join(["cuelab", "run", *arguments])

    def launch(task: Callable[[DictConfig], object], *more: str) -> None:
        sys.argv[1:] = [*overrides, *more, *flags]
        os.environ["HYDRA_FULL_ERROR"] = "1"  # Lets errors through, to be put into one line.
        with explained():
            hydra.main("pkg://cuelab.conf", "config", version_base="1.3")(task)()

    running = not (parsed.help or parsed.hydra_help or parsed.cfg or parsed.info)
    if running and composer.launches_elsewhere(parsed.overrides, parsed.multirun):
        from cuelab.sim.cli.cluster import run_elsewhere

        return run_elsewhere(composer, parsed.overrides, launch, command)

    jobs: list[Job] = []
    mistakes: list[InputError] = []
    statuses: list[int] = []

    def describe(config: DictConfig) -> None:
        try:
            with explained():
                jobs.append(Job.composed(config, HydraConfig.get()))
        except InputError as error:  # Raised here, it would follow a line of Hydra's own.
            mistakes.append(error)

    def run_all() -> None:
        if mistakes:
            raise mistakes[0]
        statuses.append(execute(composer.checked(jobs), command))

    vars(describe)["run_all"] = run_all
    launch(describe)
    if (jobs or mistakes) and not statuses:  # A single run has no launcher.
        run_all()
    return max(statuses, default=0)


def execute(jobs: Sequence[Job], command: str) -> int:
    from cuelab.sim.report.ending import print_ending
    from cuelab.sim.report.terminal import warn
    from cuelab.sim.runner.setup import by_study
    from cuelab.sim.runner.study import run_study

    status = 0
    for setups in by_study(jobs):
        summary = asyncio.run(run_study(setups, command, warn))
        print_ending(summary)
        status |= not summary.finished
        if summary.stopped:
            break
    return status
