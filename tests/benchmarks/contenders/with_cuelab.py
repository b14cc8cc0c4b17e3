from lookup import lookup

from cuelab.toolsets import Toolset
from cuelab.toolsets.mcp.built_in import Tool, tool_server
from cuelab.toolsets.tools import ToolResult


class Lookup(Toolset):
    def server(self, episode):
        tool = Tool(
            "lookup", lambda query: ToolResult(lookup(query)), {"query": {"type": "string"}}, ("query",)
        )
        return tool_server("lookup", [tool])
