"""Sorts a provider's failures into those to retry, those that end an episode and those that end the sweep."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception,
    stop_after_attempt,
    wait_random_exponential,
)

from cuelab.agents.model import ContextOverflowError, FatalProviderError, ProviderError

MAX_RETRY_AFTER_SECONDS = 600

_NO_MONEY = re.compile(
    r"credit balance|insufficient[_ ](quota|credits)|credit_balance_exhausted|billing_(not_active|error)"
    r"|spend(ing)?[_ ]limit|api usage limits|organization_on_hold",
    re.IGNORECASE,
)
_OVERFLOW = re.compile(
    r"context[_ ](length|window|size|limit)|exceed_context|prompt is too long|maximum model length",
    re.IGNORECASE,
)
_NO_TOOLS = re.compile(
    r"(communicating with|connect(ing)? to|tool list from) (the )?MCP server", re.IGNORECASE
)
_worth_retrying = retry_if_exception(lambda error: isinstance(error, ProviderError) and error.retry)
_backoff = wait_random_exponential(multiplier=0.5, min=0.1, max=30)


def classify_error(status: int, body: str, headers: Mapping[str, str]) -> ProviderError:
    """The error for a failed response. Status 200 stands for an error inside a reply."""
    error = _classify(status, body, headers)
    error.status = status
    return error


def _classify(status: int, body: str, headers: Mapping[str, str]) -> ProviderError:
    message = f"HTTP {status}: {' '.join(body.split())[:600]}"
    if status == 402 or _NO_MONEY.search(body):
        return FatalProviderError(f"the balance is empty or a spend limit is reached ({message})")
    if status == 401 or (status == 403 and "flagged" not in body):
        return FatalProviderError(f"the provider rejected the API key ({message})")
    if status == 404:
        return FatalProviderError(f"the provider has no such model.name or model.base_url ({message})")
    if status == 424 or (status == 400 and _NO_TOOLS.search(body)):
        return ProviderError(f"the provider could not reach the tools at public_url ({message})", retry=True)
    if status == 413 or (status != 429 and _OVERFLOW.search(body)):
        return ContextOverflowError(message)
    wait = _retry_after(headers)
    if wait is not None and wait > MAX_RETRY_AFTER_SECONDS:
        return FatalProviderError(f"the provider asks for a wait of {wait:,.0f} seconds ({message})")
    retry = status in (200, 408, 409, 429) or status >= 500
    return ProviderError(message, retry=retry, retry_after=wait, rate_limited=status == 429)


def retrying(retries: int) -> AsyncRetrying:
    return AsyncRetrying(
        retry=_worth_retrying,
        stop=stop_after_attempt(retries + 1),
        wait=_wait,
        reraise=True,
    )


def _wait(state: RetryCallState) -> float:
    asked: float | None = getattr(state.outcome and state.outcome.exception(), "retry_after", None)
    return _backoff(state) if asked is None else asked


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for header, scale in (("retry-after-ms", 1e-3), ("retry-after", 1.0)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[header]) * scale):
                return max(0.0, seconds)
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
