"""MCP: connections, transports, servers files, schemas and serving."""
