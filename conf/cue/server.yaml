# At the start of the MCP server's instructions.
place: server
