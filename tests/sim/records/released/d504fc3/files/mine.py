"""A user's own model, toolset, task set and scorer."""

import json

from mcp.server import MCPServer

from cuelab.agents import Finish, Model, Reply, ToolCall
from cuelab.sim import Scorer, Task, TaskSet
from cuelab.toolsets import Toolset


class Relay(Model):
    language_model = False

    def __init__(self, timeout):
        self.timeout = timeout

    async def send(self, request):
        last = request["messages"][-1]
        if last["results"]:
            return Reply(last["results"][0]["text"])
        if not request["tools"]:
            return Reply("I cannot tell.")
        call = ToolCall("1", request["tools"][0]["name"], json.dumps({"word": last["text"]}))
        return Reply(tool_calls=[call], finish=Finish.TOOL_CALLS)


class Counter(Toolset):
    def __init__(self, env, extra):
        self.extra = extra

    def server(self, episode):
        server = MCPServer("counter", log_level=None)

        @server.tool()
        def count_letters(word: str) -> int:
            """Counts the letters of a word."""
            return len(word) + self.extra

        return server


class Words(TaskSet):
    def __init__(self, words, followup):
        self.tasks = [Task(word, word, expected={"length": len(word)}) for word in words]
        self.followup = followup

    async def play(self, task, templates, ask):
        await ask(self.followup)
        return await ask(self.request(task, templates))


class Length(Scorer):
    def score(self, task, outcome):
        return {"correct": outcome.answer == str(task.expected["length"])}
