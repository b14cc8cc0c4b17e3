from lookup import lookup

from cuelab.toolsets import Toolset
from cuelab.toolsets.connection import ToolResult
from cuelab.toolsets.server import Tool, tool_server


class Lookup(Toolset):
    def server(self, episode):
        tool = Tool(
            "lookup", lambda query: ToolResult(lookup(query)), {"query": {"type": "string"}}, ("query",)
        )
        return tool_server("lookup", [tool])
