"""A reply's body as each protocol streams it, with every text in pieces."""

import json


def _halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def _message(body):
    usage = body["usage"]
    opening = {**body, "content": [], "stop_reason": None, "usage": usage and {**usage, "output_tokens": 1}}
    yield {"type": "message_start", "message": opening}
    for index, block in enumerate(body["content"]):
        start, deltas = dict(block), []
        for key in ("text", "thinking", "signature"):
            if isinstance(block.get(key), str):
                start[key] = ""
                deltas += [{"type": f"{key}_delta", key: half} for half in _halves(block[key])]
        if "input" in block:
            start["input"], written = {}, block["input"]
            written = written if isinstance(written, str) else json.dumps(written)
            deltas += [{"type": "input_json_delta", "partial_json": half} for half in _halves(written)]
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    ending = {
        "delta": {"stop_reason": body["stop_reason"]},
        "usage": usage and {"output_tokens": usage["output_tokens"]},
    }
    yield {"type": "message_delta", **ending}
    yield {"type": "message_stop"}


def _response(body):
    yield {
        "type": "response.created",
        "response": {**body, "output": [], "status": "in_progress", "usage": None},
    }
    for index, item in enumerate(body["output"]):
        yield {"type": "response.output_text.delta", "output_index": index, "delta": "…"}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{body['status']}", "response": body}


def _completion(body):
    (choice,) = body["choices"]
    message, deltas = choice["message"], [{"role": "assistant", "content": None}]
    for key in ("reasoning_content", "content"):
        deltas += [{key: half} for half in _halves(message[key])] if message[key] else []
    for index, call in enumerate(message.get("tool_calls", ())):
        first, second = _halves(call["function"]["arguments"])
        deltas.append(
            {"tool_calls": [{**call, "index": index, "function": {**call["function"], "arguments": first}}]}
        )
        deltas.append({"tool_calls": [{"index": index, "function": {"arguments": second}}]})
    chunk = {**body, "object": "chat.completion.chunk", "usage": None}
    for delta in deltas:
        yield {**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    yield {**chunk, "choices": [], "usage": body["usage"]}


def events_of(protocol, body):
    return list({"anthropic": _message, "openai": _response, "local": _completion}[protocol](body))


def framed(events):
    names = (f"event: {each['type']}\n" if "type" in each else "" for each in events)
    return "".join(
        f"{name}data: {json.dumps(each)}\n\n" for name, each in zip(names, events, strict=True)
    ).encode()
