"""What Responses and Chat Completions have in common."""

import os
from collections.abc import Mapping
from functools import cached_property
from types import ModuleType
from typing import Any, ClassVar

import openai

from cuelab.agents.providers.wire import WireModel, count
from cuelab.agents.usage import Usage
from cuelab.toolsets.common.json_text import Json

_OPENAI_MAX_TOOLS = 128
_TICKS_A_DOLLAR = 1e10


class OpenAIWireModel(WireModel):
    sdk: ClassVar[ModuleType] = openai
    efforts = ("none", "minimal", "low", "medium", "high", "xhigh", "max")

    def __init__(
        self,
        name: str | None,
        base_url: str | None,
        api_key_env: str | None,
        max_tokens: int,
        effort: str | None,
        timeout: float,
        temperature: float | None,
        headers: Mapping[str, str] = {},
        extra_body: Mapping[str, Any] = {},
    ) -> None:
        super().__init__(name, base_url, api_key_env, max_tokens, effort, timeout, headers, extra_body)
        self.sampling = {} if temperature is None else {"temperature": temperature}
        if base_url is None or self.vendor == "azure" or base_url.startswith("https://api.openai.com/"):
            self.max_tools = _OPENAI_MAX_TOOLS

    @property
    def limit_key(self) -> str:
        """The key of a request that holds `max_tokens`."""
        return "max_output_tokens"

    def open_client(self, **options: Any) -> Any:
        return openai.AsyncOpenAI(**options)

    def key_headers(self) -> Json:
        return {"Authorization": f"Bearer {self.api_key or 'none'}"}

    @cached_property
    def request_options(self) -> Json:
        """The SDK fills headers from OPENAI_* variables. They belong to OpenAI, and to no other server."""
        if self.vendor == "openai":
            return {"security": {"bearer_auth": True}}
        custom = [
            line.partition(":")[0].strip() for line in os.getenv("OPENAI_CUSTOM_HEADERS", "").split("\n")
        ]
        headers = dict.fromkeys(filter(None, [*custom, "OpenAI-Organization", "OpenAI-Project"]), openai.omit)
        own = set(map(str.lower, self.headers))
        others = {
            name: value for name, value in (headers | self.key_headers()).items() if name.lower() not in own
        }
        return {"security": {"bearer_auth": True}, "headers": others}

    @staticmethod
    def usage(body: Json, sent: str, received: str) -> Usage:
        usage = body.get("usage")
        read, written = count(usage, f"{sent}_tokens"), count(usage, f"{received}_tokens")
        if read == written == 0:  # No request is empty, so this server does not count.
            return Usage()
        reasoning = count(usage, f"{received}_tokens_details", "reasoning_tokens")
        cached = count(usage, f"{sent}_tokens_details", "cached_tokens")
        cached = count(usage, "num_cached_tokens") if cached is None else cached  # Mistral
        total = count(usage, "total_tokens") or 0
        if read is not None and cached and cached > read:  # Grok on Azure leaves them out of the input.
            read += cached
        elif read is not None and written is not None and total > read + written:
            # Gemini, and xAI on Chat, bill thinking that shows only in the total.
            reasoning, written = reasoning or total - read - written, total - read
        return Usage(
            input_tokens=read,
            cached_tokens=cached,
            cache_write_tokens=count(usage, f"{sent}_tokens_details", "cache_write_tokens"),
            output_tokens=written,
            reasoning_tokens=reasoning,
            billed_usd=_billed(usage) if isinstance(usage, dict) else None,
        )


def _billed(usage: Json) -> float | None:
    """As OpenRouter, Perplexity and xAI state it."""
    if (ticks := _amount(usage, "cost_in_usd_ticks")) is not None:
        return ticks / _TICKS_A_DOLLAR
    cost = _amount(usage.get("cost"), "total_cost") or _amount(usage, "cost")
    # With a key of the user's own, that is only OpenRouter's fee, and the vendor bills the rest.
    if cost is not None and usage.get("is_byok"):
        cost += _amount(usage.get("cost_details"), "upstream_inference_cost") or 0
    return cost if cost is None or cost < 1e6 else None


def _amount(holder: Any, key: str) -> float | None:
    value = holder.get(key) if isinstance(holder, dict) else None
    return float(value) if isinstance(value, int | float) and 0 <= value < 2**50 else None
