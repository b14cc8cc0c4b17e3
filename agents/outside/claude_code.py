"""Anthropic's Claude Code, without its terminal."""

import json

from cuelab.agents.outside.agent import (
    SERVER,
    AgentError,
    Brief,
    Launch,
    OutsideAgent,
    found_program,
    version_of,
)
from cuelab.toolsets.common.json_text import Json, json_values


class ClaudeCode(OutsideAgent):
    title = "Claude Code"
    route = "/v1/messages"
    cannot = ("toolset.order", "toolset.shuffle", "model.cache")

    def __init__(self, command: str | None = None, own_tools: bool = False, bare: bool = True) -> None:
        self._program = found_program(
            command or "claude", "Install it with npm install -g @anthropic-ai/claude-code."
        )
        self._own_tools, self._bare, self.build = own_tools, bare, version_of(self._program)

    def launch(self, brief: Brief) -> Launch:
        servers = {SERVER: {"type": "http", "url": brief.mcp_url}} if brief.has_tools else {}
        (config := brief.home / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
        (system := brief.home / "system.txt").write_text(brief.system, "utf-8")
        own = "Bash,Read,Edit,Write,Glob,Grep,WebFetch,WebSearch" if self._own_tools else ""
        command = [
            *(
                self._program,
                "--print",
                "--output-format=json",
                f"--model={brief.model}",
                *(["--bare"] if self._bare else []),
            ),
            *("--setting-sources", "", "--disable-slash-commands", "--no-session-persistence"),
            *("--mcp-config", str(config), "--strict-mcp-config"),
            *(
                "--tools",
                own,
                "--allowedTools",
                f"mcp__{SERVER},{own}".rstrip(","),
                "--permission-mode=dontAsk",
            ),
            *(["--append-system-prompt-file", str(system)] if brief.system else []),
            *([f"--effort={brief.effort}"] if brief.effort else []),
        ]
        env = {
            "CLAUDE_CONFIG_DIR": str(brief.home / ".claude"),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            # It would look for these in every folder above the workdir.
            "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
            "MCP_CONNECTION_NONBLOCKING": "false",
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(brief.max_tokens),
            "CLAUDE_CODE_MAX_RETRIES": str(brief.retries),
        }
        # It takes a prompt that begins with a slash for a command of its own.
        return Launch(command, (" " if brief.request.startswith("/") else "") + brief.request, env)

    def answer(self, stdout: str) -> str:
        if not (result := _result(stdout)) or result.get("is_error"):
            raise AgentError("reported an error" if result else "printed no result")
        return str(result.get("result") or "")

    def complaint(self, stdout: str) -> str:
        return str(_result(stdout).get("result") or "")


def _result(stdout: str) -> Json:
    results = [value for value in json_values(stdout, whole_objects=True) if value.get("type") == "result"]
    return results[-1] if results else {}
