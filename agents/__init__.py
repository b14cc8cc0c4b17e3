"""How a model takes turns. Subclass `Model` to add your own."""

import cuelab.toolsets  # noqa: F401 (for the names that have moved)
from cuelab.agents.messages import Conversation, Finish, Reply, ToolCall
from cuelab.agents.model import Model, ProviderError
from cuelab.agents.usage import Usage

__all__ = ["Conversation", "Finish", "Model", "ProviderError", "Reply", "ToolCall", "Usage"]
