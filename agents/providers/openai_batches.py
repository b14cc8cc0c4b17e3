"""OpenAI's Batch API, for Responses."""

import json
from collections.abc import Sequence
from urllib.parse import quote

from cuelab.agents.messages import Reply
from cuelab.agents.model import FatalProviderError, ProviderError
from cuelab.agents.providers.batches import (
    BatchApi,
    BatchTooLargeError,
    Ended,
    Tag,
    missing,
    readable,
    unfinished,
)
from cuelab.agents.providers.failures import classify_error
from cuelab.toolsets.common.json_text import Json

_ENDPOINT = "/v1/responses"


class OpenAIBatches(BatchApi):
    path = "/batches"
    cursor = "after"
    max_requests = 50_000
    max_bytes = 200 * 10**6

    def entry(self, key: str, request: Json) -> Json:
        return {"custom_id": key, "method": "POST", "url": _ENDPOINT, "body": request}

    async def submit(self, entries: Sequence[bytes], tag: Tag, hosted: bool) -> str:
        upload = ("file", (f"cuelab-{tag}.jsonl", b"\n".join(entries) + b"\n", "application/jsonl"))
        form = {"Content-Type": "multipart/form-data"}
        body = {
            "input_file_id": await self._post("/files", form, body={"purpose": "batch"}, files=[upload]),
            "endpoint": _ENDPOINT,
            "completion_window": "24h",
            "metadata": {"cuelab": str(tag)},
        }
        return await self._post(self.path, {}, body=body)

    async def ended(self, batch: str) -> Ended | None:
        with readable():
            state = json.loads(await self._get(f"{self.path}/{quote(batch, safe='')}"))
            if (status := state["status"]) == "failed":
                return Ended({}, _rejected(batch, json.dumps(state.get("errors"))))
            if status not in ("completed", "expired", "cancelled"):
                return None
            results = {
                line["custom_id"]: self._result(batch, line)
                for key in ("output_file_id", "error_file_id")
                if state.get(key)
                for line in await self._lines(f"/files/{quote(state[key], safe='')}/content")
            }
        return Ended(
            results, missing(batch) if status == "completed" else unfinished(batch, status == "expired")
        )

    def created_at(self, batch: Json) -> float:
        return float(batch["created_at"])

    def may_be(self, batch: Json, tag: Tag) -> bool:
        return bool((batch.get("metadata") or {}).get("cuelab") == str(tag))

    def _result(self, batch: str, line: Json) -> Reply | ProviderError:
        match line:
            case {"response": {"status_code": 200, "body": body}}:
                return self._reply(body)
            case {"response": {"status_code": int(status), "body": body}}:
                return classify_error(status, json.dumps(body), {})
            case {"error": {"code": "batch_expired" | "batch_cancelled" as fate}}:
                return unfinished(batch, expired=fate == "batch_expired")
            case {"error": dict(error)}:
                return classify_error(500, json.dumps(error), {})
        return missing(batch)


def _rejected(batch: str, errors: str) -> ProviderError:
    message = f"the batch {batch} was rejected: {errors[:600]}"
    if "token_limit_exceeded" in errors:
        return BatchTooLargeError(message, retry=True)
    fatal = isinstance(classify_error(400, errors, {}), FatalProviderError)
    return FatalProviderError(message) if fatal else ProviderError(message)
