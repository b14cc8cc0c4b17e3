"""A bare loop on the openai SDK that records nothing. Arguments: URL EPISODES CONCURRENCY FOLDER."""

import asyncio
import json
import sys
import time
from pathlib import Path

import openai
from lookup import DESCRIPTION, lookup

url, episodes, concurrency, folder = sys.argv[1:]
SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
TOOLS = [
    {"type": "function", "function": {"name": "lookup", "description": DESCRIPTION, "parameters": SCHEMA}}
]


async def work(client, numbers, latencies):
    for number in numbers:
        messages = [{"role": "user", "content": f"Task {number}"}]
        while True:
            started = time.perf_counter()
            reply = await client.chat.completions.create(model="scripted", messages=messages, tools=TOOLS)
            latencies.append((time.perf_counter() - started) * 1000)
            if not (message := reply.choices[0].message).tool_calls:
                break
            messages.append(message.to_dict())
            for call in message.tool_calls:
                result = lookup(**json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


async def main():
    numbers, latencies = iter(range(int(episodes))), []
    async with openai.AsyncOpenAI(base_url=url, api_key="none") as client:
        await asyncio.gather(*(work(client, numbers, latencies) for _ in range(int(concurrency))))
    Path(folder, "latencies.json").write_text(json.dumps(latencies))


asyncio.run(main())
