# Your own MCP server, from toolset.command or toolset.url, or several from the file toolset.servers.
_target_: cuelab.toolsets.mcp.toolset.McpToolset
