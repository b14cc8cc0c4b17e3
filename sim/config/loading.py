"""Composes many jobs quickly. Hydra reads and merges the files once for each choice of options, not for each job."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.types import RunMode
from omegaconf import DictConfig, open_dict

from cuelab.sim.config.editions import TODAY
from cuelab.sim.config.job import Job


class JobLoader:
    def __init__(self, search_path: ConfigSearchPath, config_name: str, edition: str = TODAY) -> None:
        self.hydra, self._name, self._edition = ConfigLoaderImpl(search_path), config_name, edition
        self._parse = cache(OverridesParser.create().parse_override)
        self._is_group = cache(self.hydra.repository.group_exists)
        self._chosen = lru_cache(maxsize=256)(self._composed)

    def config(self, overrides: Sequence[str]) -> DictConfig:
        return self.hydra.load_configuration(self._name, list(overrides), RunMode.RUN)

    def job(self, overrides: Sequence[str]) -> Job:
        values = [each for each in overrides if self._sets_value(self._parse(each))]
        shared, hydra = self._chosen(tuple(each for each in overrides if each not in values))
        config = copy.deepcopy(shared)
        self.hydra._apply_overrides_to_config(list(map(self._parse, values)), config)
        own = [each for each in overrides if not self._parse(each).is_hydra_override()]
        return replace(Job.composed(config, hydra, self._edition), overrides=own)

    def _composed(self, overrides: tuple[str, ...]) -> tuple[DictConfig, Any]:
        config = self.config(overrides)
        with open_dict(config):
            return config, config.pop("hydra")

    def _sets_value(self, override: Override) -> bool:
        if override.is_sweep_override() or override.is_hydra_override() or override.package:
            return False
        return isinstance(override.value(), dict) or not self._is_group(override.key_or_group)
