"""Builds the MCP server of a built-in toolset from plain functions.

Tools are declared here without descriptions. Those stand in `conf/toolset`, where they can be ablated.
"""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from mcp import types
from mcp.server import Server

from cuelab.toolsets.connection import EMPTY_KEY, WAIT_KEY, ToolResult
from cuelab.toolsets.errors import ToolError

# One worker keeps tools off the event loop, and lets a call tell its queueing from its own work.
_worker = ThreadPoolExecutor(max_workers=1, thread_name_prefix="cuelab-tools")


@dataclass(frozen=True)
class Tool:
    name: str
    run: Callable[..., ToolResult]
    parameters: dict[str, dict[str, Any]]
    required: tuple[str, ...]

    @property
    def schema(self) -> dict[str, Any]:
        return {
            "type": "object",
            "properties": self.parameters,
            "required": list(self.required),
            "additionalProperties": False,
        }


def tool_server(name: str, tools: Sequence[Tool]) -> Server[Any]:
    by_name = {tool.name: (tool, Draft202012Validator(tool.schema)) for tool in tools}

    async def list_tools(*_: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[types.Tool(name=t.name, input_schema=t.schema) for t in tools])

    def run(call: types.CallToolRequestParams) -> tuple[float, ToolResult]:
        started = time.perf_counter()
        try:
            if call.name not in by_name:
                raise ToolError(f"There is no tool named {call.name}.")
            tool, validator = by_name[call.name]
            arguments = {
                key: _coerced(value, tool.parameters.get(key, {}))
                for key, value in (call.arguments or {}).items()
                if value is not None
            }
            if error := best_match(validator.iter_errors(arguments)):
                raise ToolError(f"Invalid {next(iter(error.path), 'arguments')}: {error.message[-300:]}.")
            return started, tool.run(**arguments)
        except ToolError as error:
            return started, ToolResult(str(error), is_error=True)

    async def call_tool(_: Any, call: types.CallToolRequestParams) -> types.CallToolResult:
        queued = time.perf_counter()
        started, result = await asyncio.get_running_loop().run_in_executor(_worker, run, call)
        return types.CallToolResult(
            content=[types.TextContent(text=result.text)],
            is_error=result.is_error,
            _meta={EMPTY_KEY: result.empty, WAIT_KEY: (started - queued) * 1000},
        )

    return Server(name, on_list_tools=list_tools, on_call_tool=call_tool)


def _coerced(value: Any, schema: dict[str, Any]) -> Any:
    """Forgives the slips whose meaning is plain: "3" for 3, "x" for ["x"] and ["W", "U"] for "W, U"."""
    match schema.get("type"), value:
        case "array", str():
            return [value]
        case "string", list() if all(isinstance(item, str) for item in value):
            return ", ".join(value)
        case (("integer" | "number"), (str() | float())):
            with suppress(ValueError):
                number = float(value)
                return int(number) if number.is_integer() else number
    return value
