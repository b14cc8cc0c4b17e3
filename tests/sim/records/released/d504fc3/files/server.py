"""A user's MCP server over stdio, without the SDK."""

import json
import os
import sys

TOOL = {
    "name": "stock",
    "description": "Tells how many of a thing are in stock.",
    "inputSchema": {"type": "object", "properties": {"thing": {"type": "string"}}},
}
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "stock", "version": "1.0"},
        "instructions": "This server knows the warehouse.",
    },
    "tools/list": {"tools": [TOOL]},
    "tools/call": {"content": [{"type": "text", "text": f"42 in {os.environ.get('SHELF')}, less one"}]},
}
for line in sys.stdin:
    if "id" in (request := json.loads(line)):
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": RESULTS[request["method"]]}))
        sys.stdout.flush()
