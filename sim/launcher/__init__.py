"""The Hydra launcher that runs a whole sweep in one process, on one event loop.

Hydra takes launchers only from the `hydra_plugins` namespace, so this folder is installed there. Hydra
imports it in every Hydra program on the machine, so it imports nothing of cuelab.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.core.config_store import ConfigStore
from hydra.core.utils import JobReturn, run_job, setup_globals
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, open_dict

ConfigStore.instance().store(
    group="hydra/launcher",
    name="cuelab",
    node={"_target_": "hydra_plugins.cuelab_launcher.OneProcessLauncher"},
)


class OneProcessLauncher(Launcher):
    """The task function only describes each job. Its `run_all` then runs them together."""

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self._context, self._config = hydra_context, config
        self._task: Any = task_function

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> Sequence[JobReturn]:
        setup_globals()
        Path(self._config.hydra.sweep.dir).mkdir(parents=True, exist_ok=True)
        returns = []
        for number, overrides in enumerate(job_overrides, initial_job_idx):
            config = self._context.config_loader.load_sweep_config(self._config, list(overrides))
            with open_dict(config):
                config.hydra.job.id = config.hydra.job.num = number
            returns.append(
                run_job(
                    hydra_context=self._context,
                    task_function=self._task,
                    config=config,
                    job_dir_key="hydra.sweep.dir",
                    job_subdir_key="hydra.sweep.subdir",
                )
            )
        for each in returns:
            _ = each.return_value  # Raises the error of a job that could not be described.
        self._task.run_all()
        return returns
