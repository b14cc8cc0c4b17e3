"""The model protocol, and the ways in which a request can fail."""

from abc import ABC, abstractmethod
from typing import Any

from cuelab.agents.messages import Conversation, Reply, UserTurn
from cuelab.agents.prices import PriceList
from cuelab.toolsets.common.json_text import Json


class ProviderError(Exception):
    """A request failed. Unless `retry` is set and a retry works, its episode fails and the sweep goes on."""

    status: int | None = None
    """The HTTP status, if a response came."""

    def __init__(
        self,
        message: str,
        *,
        retry: bool = False,
        retry_after: float | None = None,
        rate_limited: bool = False,
        maybe_billed: bool = False,
    ) -> None:
        super().__init__(message)
        self.retry = retry
        self.retry_after = retry_after
        self.rate_limited = rate_limited
        self.maybe_billed = maybe_billed


class FatalProviderError(ProviderError):
    """No request can work until the user acts: a bad key, an empty balance, an unknown model."""


class ContextOverflowError(ProviderError):
    """The conversation does not fit the model."""


class SchemaRefusedError(ProviderError):
    """The provider does not take the answer's JSON schema, or not beside tools."""


class Model(ABC):
    """One attempt at one reply. Retries, limits, prices and records are the runner's."""

    prices: PriceList | None = None
    """The list prices, if known. `model.price` overrides them."""
    billed = False
    """Whether requests cost money even though no price is known."""
    cache_write_markup = 1.0
    """The price of a cache write, as a multiple of the input price."""
    context_tokens: int | None = None
    max_tokens = 4096
    """The most that a reply can hold, which a cost cap reserves."""
    provider = ""
    """Models with the same provider share its limits on concurrency and rate."""
    language_model = True
    """False for a program, so that no report presents its results as a language model's."""
    hosts_tools = False
    """Whether its provider can run the tool loop, for `model.loop=provider`."""

    max_tools: int | None = None
    """The most tools that its provider takes in a request."""

    def request(self, conversation: Conversation) -> Json:
        """The request that is recorded and then passed to `send`. Adapters return their wire format."""
        return {
            "system": conversation.system,
            "tools": [vars(tool) for tool in conversation.tools],
            "tools_allowed": conversation.tools_allowed,
            "schema": conversation.schema,
            "messages": [_message(turn) for turn in conversation.turns],
        }

    def batches(self) -> Any:
        """For `model.batch`: an adapter's `providers.batches.BatchApi`, or None."""
        return None

    def prepare(self) -> None:  # noqa: B027
        """Slow work that should not count towards the first call's latency."""

    @abstractmethod
    async def send(self, request: Json) -> Reply:
        """Raises `ProviderError` when the request fails."""

    async def close(self) -> None:  # noqa: B027
        """Releases connections when the sweep ends."""


def _message(turn: UserTurn | Reply) -> Json:
    if isinstance(turn, Reply):
        return {"role": "assistant", "text": turn.text, "tool_calls": [vars(c) for c in turn.tool_calls]}
    results = [{"id": call.id, "text": r.text, "is_error": r.is_error} for call, r in turn.results]
    return {"role": "user", "results": results, "document": turn.document, "text": turn.text}
