"""Holds what a client sent to its model against what the arm gave the client."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from cuelab.agents.outside.agent import SERVER
from cuelab.toolsets.common.json_text import Json

_SYSTEM_START = 200


@dataclass(frozen=True)
class Given:
    tools: Sequence[Json]
    """Each with its `name`, `description` and `schema`, and without the cue."""
    instructions: str
    system: str
    """Without the cue."""
    cue: Json | None
    """Its `place` and `sentence`, and under `tools` the offered names of those that have it."""
    model: str


def lapses(given: Given, requests: Sequence[Json]) -> dict[str, str]:
    """By the name of its doubt, what the client did. It is the first request that decides whether a tool is called."""
    if not requests:
        return {"no_requests": "sent no request through cuelab"}
    main = _main(given, requests)
    first, found = main[0], dict[str, str]()
    text = " ".join(_strings({key: value for key, value in first.items() if key != "tools"}))
    if not any(request.get("model") == given.model for request in main):
        found["other_model"] = f"asked {first.get('model')} in place of {given.model}"
    absent = [tool for tool in given.tools if _shown(tool, first, text) is None]
    for tool in absent[:1]:
        name = tool["name"] + (f" and {len(absent) - 1} more" if len(absent) > 1 else "")
        if _defers(first, text, tool):
            found["tools_deferred"] = (
                f"deferred {name}, so that the model saw no description until it searched for tools"
            )
        elif any(_shown(tool, later, "") is not None for later in main[1:]):
            found["tools_late"] = f"sent its first request before {name} had loaded"
        else:
            found["tools_missing"] = f"never offered {name} to the model"
    cue = given.cue or {"place": None, "sentence": "", "tools": ()}
    sentence, on_tools = _flat(cue["sentence"]), cue["tools"] if cue["place"] == "tool" else ()
    for tool in given.tools:
        shown, cued = _shown(tool, first, text), tool["name"] in on_tools
        if cued and sentence not in (shown or ""):
            found["cue_lost"] = f"did not show the whole cue on {tool['name']}"
        whole = _flat(f"{sentence if cued else ''} {tool['description']}")
        if shown is not None and whole not in shown:
            kept = bisect_left(range(len(whole)), True, key=lambda end: whole[: end + 1] not in str(shown))
            found["description_cut"] = (
                f"cut the description of {tool['name']} after {kept:,} of {len(whole):,} characters"
            )
        elif shown is not None and not all(each in shown for each in _parameter_texts(tool["schema"])):
            found["description_cut"] = f"left out a description of a parameter of {tool['name']}"
    text += " ".join(_strings(first.get("tools")))
    if cue["place"] in ("system", "server") and sentence not in text:
        found["cue_lost"] = f"did not pass on the whole cue of cue={cue['place']}"
    instructions = _flat(f"{sentence if cue['place'] == 'server' else ''} {given.instructions}")
    if instructions not in text:
        found["instructions_dropped"] = (
            f"{'cut' if instructions[:40] in text else 'dropped'} the server's instructions"
        )
    if _flat(given.system) not in text:
        found["system_dropped"] = "did not pass on the system prompt"
    return found


def sent_tools(request: Mapping[str, Any]) -> Iterator[Json]:
    """Each with a `name`, out of any namespace, and wherever in the request it stands."""
    items = request.get("input") if isinstance(request.get("input"), list) else ()
    waiting = [
        tool for holder in (request, *(items or ())) if isinstance(holder, dict) for tool in _listed(holder)
    ]
    for entry in waiting:
        tool = entry["function"] if isinstance(entry.get("function"), dict) else entry
        waiting += [{"defer_loading": entry.get("defer_loading"), **inner} for inner in _listed(tool)]
        if isinstance(tool.get("name"), str) and "tools" not in tool:
            yield tool


def _listed(holder: Mapping[str, Any]) -> list[Json]:
    tools = holder.get("tools")
    return [tool for tool in tools if isinstance(tool, dict)] if isinstance(tools, list) else []


def _main(given: Given, requests: Sequence[Json]) -> Sequence[Json]:
    """Without those on the side, as for a title, which go to another model or begin with other instructions."""

    def thread(request: Json) -> tuple[Any, str]:
        messages = request.get("messages") or request.get("input")
        opening = (
            [m for m in messages[:1] if isinstance(m, dict) and m.get("role") != "user"]
            if isinstance(messages, list)
            else []
        )
        system = _strings(
            [request.get("system"), request.get("instructions"), [m.get("content") for m in opening]]
        )
        return request.get("model"), " ".join(system)[:_SYSTEM_START]

    armed = (r for r in requests if any(_shown(tool, r, "") is not None for tool in given.tools))
    own = [request for request in requests if request.get("model") == given.model]
    told = (r for r in own if given.system and _flat(given.system) in " ".join(_strings(r)))
    lead = thread(next(chain(armed, told, own, requests)))
    return [request for request in requests if thread(request) == lead]


def _entry(tool: Json, request: Json) -> Json | None:
    """A client may put its server's name in front, change a sign, or shorten a long name."""
    name, sent = _key(tool["name"]), list(sent_tools(request))
    ranked = (
        *(each for each in sent if _key(each["name"]) == f"mcp__{SERVER}__{name}"),
        *(each for each in reversed(sent) if _key(each["name"]) == name),
        *(each for each in sent if _key(each["name"]).endswith(f"_{name}")),
        *(each for each in sent if len(name) > 40 and name[:30] in _key(each["name"])),
    )
    alike = (
        each for each in ranked if _flat(tool["description"])[:20] in _flat(str(each.get("description")))
    )
    return [*alike, *ranked, None][0]


def _shown(tool: Json, request: Json, text: str) -> str | None:
    """All that the model can read of a tool. Some clients describe tools in the prompt, which is `text`."""
    if (entry := _entry(tool, request)) is not None:
        return None if entry.get("defer_loading") else " ".join(_strings([entry.get("description"), entry]))
    everywhere = text and f"{text} {' '.join(_strings(request.get('tools')))}"
    return (
        everywhere if tool["name"] in everywhere and _flat(tool["description"])[:40] in everywhere else None
    )


def _defers(request: Json, text: str, tool: Json) -> bool:
    searches = re.search(
        "(?i)tool_?search", " ".join(_strings([[t.get("type"), t.get("name")] for t in _listed(request)]))
    )
    named = re.search(rf"(?i)\bdeferred\b.{{0,2000}}(mcp__{SERVER}|{re.escape(tool['name'])})", text)
    return bool(_entry(tool, request) or searches or named)


def _parameter_texts(schema: Json) -> list[str]:
    specs = (spec for spec in schema.get("properties", {}).values() if isinstance(spec, dict))
    return [_flat(spec["description"]) for spec in specs if isinstance(spec.get("description"), str)]


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield _flat(value)
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _strings(inner)


def _flat(text: str) -> str:
    return " ".join(text.split())


def _key(name: str) -> str:
    return re.sub(r"\W", "_", name)
