"""Arguments: URL EPISODES CONCURRENCY FOLDER. With a fifth, it prints the latencies in that folder's log."""

import json
import sys

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log import list_eval_logs, read_eval_log
from inspect_ai.model import get_model
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import tool
from lookup import lookup

url, episodes, concurrency, folder, *reading = sys.argv[1:]


@tool(name="lookup")
def lookup_tool():
    async def execute(query: str):
        """Looks something up.

        Args:
            query: What to look up.
        """
        return lookup(query)

    return execute


if reading:
    samples = read_eval_log(list_eval_logs(folder)[0]).samples
    print(
        json.dumps([e.output.time * 1000 for sample in samples for e in sample.events if e.event == "model"])
    )
else:
    task = Task(
        [Sample(f"Task {n}") for n in range(int(episodes))], solver=[use_tools(lookup_tool()), generate()]
    )
    model = get_model("openai-api/mock/scripted", base_url=url, api_key="none")
    limits = {"max_connections": int(concurrency), "max_samples": int(concurrency)}
    (log,) = eval(task, model=model, display="none", log_dir=folder, **limits)
    assert log.status == "success", log.error
