"""What the three adapters share: the key, the SDK's client, and the step from a response to a reply."""

import json
from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property
from types import ModuleType
from typing import Any, ClassVar

import aiohttp
import httpx2

from cuelab.agents.messages import Reply
from cuelab.agents.model import Model, ProviderError
from cuelab.agents.prices import lookup_prices
from cuelab.agents.providers.failures import classify_error
from cuelab.agents.providers.hosted import without_tokens
from cuelab.toolsets.common.addresses import recordable_url
from cuelab.toolsets.common.errors import InputError, one_line
from cuelab.toolsets.common.json_text import Json, well_formed
from cuelab.toolsets.common.secrets import SHORTEST_KEY, read_api_key

_KEEP_ALIVE_SECONDS = 4
"""Less than the five after which many servers hang up, which a request could cross."""
_dumps = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode


class WireModel(Model):
    """Posts plain JSON through an official SDK, so the recorded request is the very body that is sent."""

    sdk: ClassVar[ModuleType]
    path: ClassVar[str]
    efforts: ClassVar[tuple[str, ...]]
    vendor: ClassVar[str | None] = None
    """Whose address and list prices apply by default."""

    def __init__(
        self,
        name: str | None,
        base_url: str | None,
        api_key_env: str | None,
        max_tokens: int,
        effort: str | None,
        timeout: float,
    ) -> None:
        if not name:
            raise InputError("model.name: this model needs a name. Add model.name=NAME.")
        if effort is not None and effort not in self.efforts:
            raise InputError(f"model.effort: must be one of {', '.join(self.efforts)}, not {effort}.")
        if base_url is None and self.vendor is None:
            raise InputError("model.base_url: this model needs its server's address.")
        self.name, self.max_tokens, self.effort, self.timeout = name, max_tokens, effort, timeout
        if base_url is not None:
            recordable_url("model.base_url", base_url, "http://127.0.0.1:8080/v1", "Use model.api_key_env.")
        self.base_url = base_url
        self.api_key = read_api_key(api_key_env)
        self.provider = f"{base_url or self.vendor} {api_key_env}"
        if self.vendor:
            self.billed = True
            self.prices, self.context_tokens = lookup_prices(self.vendor, name)

    @abstractmethod
    def open_client(self, **options: Any) -> Any:
        """The SDK's async client."""

    @abstractmethod
    def parse(self, body: Json) -> Reply | None:
        """None for a body that holds no reply."""

    @cached_property
    def request_options(self) -> Json:
        return {}

    @cached_property
    def client(self) -> Any:
        # Retries are the runner's, so that each is recorded. So are the limits on concurrency.
        # The default pool takes time that grows with the square of its connections, and aiohttp's does not.
        limits = httpx2.Limits(max_connections=0, keepalive_expiry=_KEEP_ALIVE_SECONDS)
        pool = self.sdk.DefaultAioHttpClient(limits=limits)
        # An empty key would send the SDK looking for one in the environment.
        key = self.api_key or "none"
        return self.open_client(
            api_key=key, base_url=self.base_url, timeout=self.timeout, max_retries=0, http_client=pool
        )

    def prepare(self) -> None:
        _ = self.client

    async def send(self, request: Json) -> Reply:
        # Given a path and a dict, the SDK would work out the address and search the dict anew each time.
        body, options = _dumps(request).encode(), self.options(request)
        return self.read(*await self.exchange("post", self._url, content=body, options=options))

    @cached_property
    def _url(self) -> str:
        return f"{str(self.client.base_url).rstrip('/')}{self.path}"

    def options(self, request: Json) -> Json:
        return self.request_options

    async def exchange(self, method: str, path: str, **arguments: Any) -> tuple[str, Mapping[str, str]]:
        """The body and headers of a response. Raises `ProviderError` for any but a success."""
        try:
            response = await getattr(self.client, method)(path, cast_to=httpx2.Response, **arguments)
        except self.sdk.APIStatusError as error:
            raise classify_error(
                error.status_code, self._text(error.response), error.response.headers
            ) from None
        except self.sdk.APIConnectionError as error:
            # The SDK reports a cut connection as a failure to connect, so only aiohttp's own error can tell.
            cause = error.__cause__ and error.__cause__.__cause__
            unsent = isinstance(cause, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError)
            message = f"no reply from {self.client.base_url}: {one_line(error.__cause__ or error)}"
            raise ProviderError(message, retry=True, maybe_billed=not unsent) from None
        return self._text(response), response.headers

    def read(self, text: str, headers: Mapping[str, str]) -> Reply:
        try:
            body = well_formed(json.loads(text))
            reply = None if body.get("error") else self.parse(body)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise ProviderError(
                f"an unreadable reply: {text[:200]!r}", retry=True, maybe_billed=True
            ) from None
        if reply is None:
            raise classify_error(200, text, headers)
        return reply

    async def close(self) -> None:
        if (client := vars(self).pop("client", None)) is not None:
            await client.close()

    def _text(self, response: httpx2.Response) -> str:
        """The body, less the key and the episodes' tokens, which some servers echo."""
        text = without_tokens(response.text)
        return text.replace(self.api_key, "[API key]") if len(self.api_key) >= SHORTEST_KEY else text


def count(usage: Any, *path: str) -> int | None:
    """A token count at a path into a usage object, or None if there is none."""
    for key in path:
        usage = usage.get(key) if isinstance(usage, dict) else None
    return int(usage) if isinstance(usage, int | float) and 0 <= usage < 2**40 else None


def as_text(value: Any) -> str:
    """A field that should be a string, though some servers send null or parsed JSON."""
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
