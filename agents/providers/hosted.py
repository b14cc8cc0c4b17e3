"""A provider that runs the tool loop itself: how a request names our MCP server, and what a reply says it did.

Plain JSON in and out, so that the audit reads a stored reply without importing an SDK.
"""

import json
import re
from dataclasses import dataclass
from typing import Any

from cuelab.toolsets.common.json_text import Json

SERVER = "cuelab"
ANTHROPIC_HEADERS = {"anthropic-beta": "mcp-client-2026-09-15"}
TOKEN_PREFIX = "cuelab-episode-"
# What a recorded request holds. The token is a secret, and the address may change between resumes.
URL, TOKEN = "[public_url]", "[token]"
_ANY_TOKEN = re.compile(rf"{TOKEN_PREFIX}[0-9a-f]+")
_CALLS = ("mcp_tool_use", "mcp_tool_result", "mcp_call")
_LISTINGS = ("mcp_tool_listing", "mcp_list_tools")


@dataclass(frozen=True)
class HostedCall:
    """A tool call as the provider reports it."""

    name: str
    arguments: str
    """In the form that `canonical` gives."""
    result: str | None
    """None where the provider gives an error of its own, and not the server's text."""
    is_error: bool

    @property
    def deliverable(self) -> bool:
        """Whether its arguments are a JSON object, which is all that MCP carries."""
        try:
            return isinstance(json.loads(self.arguments), dict)
        except (ValueError, RecursionError):
            return False


def is_hosted(request: Json) -> bool:
    return any(tool.get("type") in ("mcp", "mcp_toolset") for tool in request.get("tools") or ())


def addressed(request: Json, url: str, token: str) -> Json:
    """The request as it is sent."""
    if "mcp_servers" in request:
        (server,) = request["mcp_servers"]
        return {**request, "mcp_servers": [{**server, "url": url, "authorization_token": token}]}
    (tool,) = request["tools"]
    return {**request, "tools": [{**tool, "server_url": url, "authorization": token}]}


def without_tokens(text: str) -> str:
    return _ANY_TOKEN.sub(TOKEN, text) if TOKEN_PREFIX in text else text


def after_calls(items: list[Json]) -> list[Json]:
    """What the model wrote after its last call. That is its answer, as the last reply is in our own loop."""
    for position in range(len(items), 0, -1):
        if items[position - 1]["type"] in _CALLS:
            return items[position:]
    return items


def canonical(arguments: Any) -> str:
    """Arguments, as text or parsed, in one form for comparison."""
    try:
        value = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
        return json.dumps(value, sort_keys=True, ensure_ascii=False)
    except (ValueError, RecursionError):
        return str(arguments)


def hosted_calls(raw: Any, paused: Any = None) -> list[HostedCall]:
    """The calls that ended in this reply. One of them may have begun in the reply that `paused` before it."""
    uses = {i.get("id"): i for i in (*_items(paused), *_items(raw)) if i.get("type") == "mcp_tool_use"}
    calls = []
    for item in _items(raw):
        if item.get("type") == "mcp_tool_result":
            use, failed = uses.get(item.get("tool_use_id"), {}), bool(item.get("is_error"))
            arguments = canonical(use.get("input"))
            calls.append(HostedCall(str(use.get("name")), arguments, _text(item.get("content")), failed))
        elif item.get("type") == "mcp_call" and item.get("status") in (None, "completed", "failed"):
            error = item.get("error")
            content = error.get("content") if isinstance(error, dict) else item.get("output")
            failed = bool(error) or item.get("status") == "failed"
            calls.append(
                HostedCall(str(item.get("name")), canonical(item.get("arguments")), _text(content), failed)
            )
    return calls


def listed_tools(raw: Any) -> dict[str, Json] | None:
    """By name, the `description` and `schema` that the provider fetched. None if the reply has no listing."""
    for item in _items(raw):
        if item.get("type") in _LISTINGS:
            return {
                tool["name"]: {
                    "description": tool.get("description") or "",
                    "schema": tool.get("input_schema"),
                }
                for tool in item.get("tools") or ()
            }
    return None


def _items(raw: Any) -> list[Json]:
    items = (raw.get("content") or raw.get("output")) if isinstance(raw, dict) else None
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _text(content: Any) -> str | None:
    if isinstance(content, list):
        return "\n".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
    return content if isinstance(content, str) else None
