"""Both providers' batch APIs, on a loopback `Provider`. Results come back in reverse order."""

import asyncio
import json
import re
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.parser import BytesParser
from urllib.parse import parse_qs

from support.provider import KEYS, Http

EXPIRED, CANCELLED, MISSING = object(), object(), object()
"""A script returns one of these for a request that the batch leaves undone."""


@dataclass
class Batch:
    id: str
    protocol: str
    requests: dict
    headers: dict
    metadata: dict | None = None
    created: float = field(default_factory=time.time)
    results: dict | None = None
    work: asyncio.Task | None = None


class Batches:
    def __init__(self, provider):
        self.provider, self.made, self.files = provider, [], {}
        self.held = False
        """While set, no batch starts."""
        self.before = self.after = None
        """Async functions around a submission. What one returns is the response."""
        provider.routes |= dict.fromkeys(("/v1/messages/batches", "/v1/batches", "/v1/files"), self._route)

    @property
    def sizes(self):
        return [len(batch.requests) for batch in self.made]

    async def _route(self, method, path, headers, body):
        path, _, query = path.partition("?")
        protocol = "anthropic" if path.startswith("/v1/messages") else "openai"
        if headers.get("authorization") != f"Bearer {KEYS[f'{protocol.upper()}_API_KEY']}":
            return Http(401)
        by_id = {batch.id: batch for batch in self.made}
        match method, path.removeprefix("/v1/").removeprefix("messages/").split("/"):
            case "POST", ["files"]:
                form = BytesParser().parsebytes(
                    f"Content-Type: {headers['content-type']}\r\n\r\n".encode() + body
                )
                parts = {p.get_param("name", header="content-disposition"): p for p in form.get_payload()}
                assert parts["purpose"].get_payload() == "batch"
                self.files[key := f"file_{len(self.files)}"] = parts["file"].get_payload(decode=True)
                return Http(200, {"id": key})
            case "POST", ["batches"]:
                return await self._submit(protocol, headers, json.loads(body))
            case "GET", ["batches"]:
                # One to a page, so that paging is exercised.
                ids = [batch.id for batch in reversed(self.made)]
                after = parse_qs(query).get("after_id" if protocol == "anthropic" else "after")
                rest = ids[ids.index(after[0]) + 1 :] if after else ids
                return Http(
                    200, {"data": [_state(by_id[key]) for key in rest[:1]], "has_more": len(rest) > 1}
                )
            case "GET", ["batches", key] if key in by_id:
                return Http(200, _state(by_id[key]))
            case "GET", ["batches", key, "results"]:
                return Http(200, _lines(_anthropic_line(*each) for each in by_id[key].results.items()))
            case "GET", ["files", name, "content"]:
                kind, _, key = name.partition("-")
                results = by_id[key].results.items()
                chosen = [(k, r) for k, r in results if (getattr(r, "status", 0) == 200) == (kind == "out")]
                return Http(200, _lines(_openai_line(*each) for each in chosen))
        return Http(404)

    async def _submit(self, protocol, headers, body):
        if protocol == "anthropic":
            assert headers["content-type"] == "application/json"
            entries = [(entry["custom_id"], entry["params"]) for entry in body["requests"]]
        else:
            lines = [json.loads(line) for line in self.files[body["input_file_id"]].splitlines()]
            assert {line["url"] for line in lines} == {body["endpoint"]} == {"/v1/responses"}
            assert len({line["body"]["model"] for line in lines}) == 1
            entries = [(line["custom_id"], line["body"]) for line in lines]
        assert len(dict(entries)) == len(entries)
        assert all(re.fullmatch(r"[\w-]{1,64}", key) for key, _ in entries)
        batch = Batch(f"batch_{len(self.made)}", protocol, dict(entries), headers, body.get("metadata"))
        if self.before and (response := await self.before(batch)):
            return response
        self.made.append(batch)
        batch.work = asyncio.create_task(self._work(batch))
        return (self.after and await self.after(batch)) or Http(200, _state(batch))

    async def _work(self, batch):
        while self.held:
            await asyncio.sleep(0.01)
        results = {}
        for key, body in reversed(batch.requests.items()):
            results[key] = await self.provider.reply(batch.protocol, body, batch.headers)
        batch.results = {key: result for key, result in results.items() if result is not MISSING}


def _state(batch):
    ended = batch.results is not None
    if batch.protocol == "anthropic":
        return {
            "id": batch.id,
            "created_at": datetime.fromtimestamp(batch.created, UTC).isoformat().replace("+00:00", "Z"),
            "processing_status": "ended" if ended else "in_progress",
            "request_counts": {"succeeded" if ended else "processing": len(batch.requests), "expired": 0},
        }
    files = {"output_file_id": f"out-{batch.id}", "error_file_id": f"err-{batch.id}"} if ended else {}
    status = "completed" if ended else "in_progress"
    return {
        "id": batch.id,
        "created_at": int(batch.created),
        "metadata": batch.metadata,
        "status": status,
        **files,
    }


def _anthropic_line(key, result):
    if not isinstance(result, Http):
        return {"custom_id": key, "result": {"type": "expired" if result is EXPIRED else "canceled"}}
    if result.status == 200:
        return {"custom_id": key, "result": {"type": "succeeded", "message": result.body}}
    error = {**result.body["error"], "type": "invalid_request_error" if result.status == 400 else "api_error"}
    return {"custom_id": key, "result": {"type": "errored", "error": {"type": "error", "error": error}}}


def _openai_line(key, result):
    if not isinstance(result, Http):
        code = "batch_expired" if result is EXPIRED else "batch_cancelled"
        return {"custom_id": key, "response": None, "error": {"code": code}}
    return {"custom_id": key, "response": {"status_code": result.status, "body": result.body}, "error": None}


def _lines(lines):
    return "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines).encode()
