"""Folds each protocol's stream of events into the body that the same request gets without streaming.

A fold returns None for a stream that ended before its reply did.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, cast

from cuelab.toolsets.common.json_text import Json

_GROWING = frozenset(
    {"content", "text", "thinking", "signature", "partial_json", "arguments", "refusal", "summary"}
    | {"reasoning", "reasoning_content"}
)
"""The texts that arrive in pieces. Any other value replaces the one before it."""


def holds_tokens(event: Json) -> bool:
    """Whether the model has written something, thinking included. Streams open with events that hold nothing."""
    if str(event.get("type")).endswith("delta"):
        return bool(event["type"] != "message_delta")
    deltas = (choice.get("delta") or {} for choice in event.get("choices") or ())
    return any(value for delta in deltas for key, value in delta.items() if key != "role")


def fold_messages(events: Sequence[Json]) -> Json | None:
    body: Json = {}
    blocks: dict[int, Json] = {}
    for event in events:
        match event.get("type"):
            case "message_start":
                body = event["message"]
            case "content_block_start":
                blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                delta = {key: value for key, value in event["delta"].items() if key != "type"}
                _grow(
                    blocks[event["index"]],
                    {"citations": [delta["citation"]]} if "citation" in delta else delta,
                )
            case "message_delta":
                _grow(body, {**event["delta"], "usage": event.get("usage")})
            case "message_stop":
                return body | {"content": [_with_input(block) for block in blocks.values()]}
    return None


def _with_input(block: Json) -> Json:
    """Arguments that were cut off stay text."""
    if written := block.pop("partial_json", ""):
        block["input"] = written
        with suppress(ValueError):
            block["input"] = json.loads(written)
    return block


def fold_responses(events: Sequence[Json]) -> Json | None:
    for event in events:
        if event.get("type") == "error":
            return {"error": event}
        if event.get("type") in ("response.completed", "response.incomplete", "response.failed"):
            items = [each["item"] for each in events if each.get("type") == "response.output_item.done"]
            return {**event["response"], "output": event["response"].get("output") or items}
    return None


def fold_chat(events: Sequence[Json]) -> Json | None:
    body: Json = {}
    choice: Json = {"message": {}}
    for event in events:
        _grow(body, {key: value for key, value in event.items() if key != "choices"})
        for piece in (event.get("choices") or ())[:1]:
            _grow(choice, {"message" if key == "delta" else key: value for key, value in piece.items()})
    if choice.get("finish_reason") is None:
        return None
    for call in choice["message"].get("tool_calls") or ():
        call.pop("index", None)
    return body | {"object": "chat.completion", "choices": [choice]}


def _grow(whole: Json, piece: Json) -> None:
    for key, value in piece.items():
        had = whole.get(key)
        if not had or value is None or value == "":
            whole[key] = value if had is None or value else had
        elif isinstance(had, dict) and isinstance(value, dict):
            _grow(had, value)
        elif isinstance(had, list) or isinstance(value, list):
            whole[key] = _extended(_as_parts(had), _as_parts(value))
        else:
            whole[key] = had + value if key in _GROWING else value


def _as_parts(content: Any) -> list[Any]:
    """Mistral streams its thinking as a list of parts, and then its answer as text."""
    return content if isinstance(content, list) else [{"type": "text", "text": content}]


def _extended(items: list[Any], pieces: list[Any]) -> list[Any]:
    for piece in pieces:
        if (begun := _begun(items, piece)) is None:
            items.append(piece)
        else:
            _grow(begun, piece)
    return items


def _begun(items: list[Any], piece: Any) -> Json | None:
    """The item that a piece goes on with. Gemini gives whole calls, with no index or all with the same."""
    if not isinstance(piece, dict):
        return None
    if "index" not in piece:
        goes_on = piece.get("type") in ("text", "thinking") or (
            "function" in piece and not piece["function"].get("name")
        )
        items = items[-1:] if goes_on else []
    for item in reversed(items):
        same = (not piece.get(key) or item.get(key) in (None, "", piece[key]) for key in ("id", "type"))
        if item.get("index") == piece.get("index") and all(same):
            return cast(Json, item)
    return None
