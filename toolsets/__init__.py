"""What an agent can look into and call. Subclass `Toolset` to add your own."""

import cuelab.toolsets.common.moved  # noqa: F401 (it must come before any module that it stands in for)
from cuelab.toolsets.common.errors import InputError
from cuelab.toolsets.toolset import EpisodeContext, Toolset

__all__ = ["EpisodeContext", "InputError", "Toolset"]
