"""`cuelab run`: a Hydra app."""

import asyncio
import os
import shlex
import sys
from collections.abc import Sequence

import hydra
from hydra._internal.utils import get_args_parser
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from cuelab.sim.config import guards
from cuelab.sim.config.compose import Composer, explained
from cuelab.sim.config.job import Job


def run(arguments: list[str]) -> int:
    # Hydra's parser takes overrides only in one unbroken row, and here flags may stand anywhere.
    parsed = get_args_parser().parse_intermixed_args(arguments)
    flags = [argument for argument in arguments if argument not in parsed.overrides]
    overrides = guards.checked_overrides(parsed.overrides)
    composer = Composer(parsed.config_dir, parsed.config_name or "config")
    command, statuses = shlex.join(["cuelab", "run", *arguments]), [0]

    def run_all(jobs: list[Job]) -> None:
        statuses.append(execute(composer.checked(jobs), command))

    def task(config: DictConfig) -> Job:
        job = Job.composed(config, HydraConfig.get())
        if HydraConfig.get().mode != RunMode.MULTIRUN:
            run_all([job])
        return job

    vars(task)["run_all"] = run_all
    sys.argv[1:] = [*overrides, *flags]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Lets errors through, to be put into one line.
    with explained():
        hydra.main("pkg://cuelab.conf", "config", version_base="1.3")(task)()
    return max(statuses)


def execute(jobs: Sequence[Job], command: str) -> int:
    from cuelab.sim.report.terminal import warn
    from cuelab.sim.runner.study import checked, run_study

    status = 0
    for setups in checked(jobs):
        summary = asyncio.run(run_study(setups, command, warn))
        from cuelab.sim.report.ending import print_ending

        print_ending(summary)
        status |= not summary.finished
        if summary.stopped:
            break
    return status
