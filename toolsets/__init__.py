"""What an agent can look into and call. Subclass `Toolset` to add your own."""

from cuelab.toolsets.errors import InputError
from cuelab.toolsets.toolset import EpisodeContext, Toolset

__all__ = ["EpisodeContext", "InputError", "Toolset"]
