"""OpenAI-compatible Chat Completions: llama.cpp, vLLM, Ollama, OpenRouter."""

import os
from functools import cached_property

import openai

from cuelab.agents.messages import Conversation, Finish, Joined, Reply, ToolCall, UserTurn
from cuelab.agents.providers.responses import OpenAIWireModel
from cuelab.agents.providers.wire import as_text
from cuelab.toolsets.common.json_text import Json

_FINISHES = {"tool_calls": Finish.TOOL_CALLS, "length": Finish.MAX_TOKENS, "content_filter": Finish.REFUSAL}
_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "extra_content")


class ChatModel(OpenAIWireModel):
    path = "/chat/completions"

    @cached_property
    def request_options(self) -> Json:
        """The SDK fills headers from OPENAI_* variables. They belong to OpenAI, not to this server."""
        custom = [
            line.partition(":")[0].strip() for line in os.getenv("OPENAI_CUSTOM_HEADERS", "").split("\n")
        ]
        headers: Json = {
            name: openai.omit for name in (*custom, "OpenAI-Organization", "OpenAI-Project") if name
        }
        headers["Authorization"] = f"Bearer {self.api_key or 'none'}"
        return {"security": {"bearer_auth": True}, "headers": headers}

    def request(self, conversation: Conversation) -> Json:
        body: Json = {"model": self.name, "max_tokens": self.max_tokens, **self.sampling}
        if self.effort:
            body["reasoning_effort"] = self.effort
        # Local servers enforce a schema by grammar, which would leave the model no way to call a tool.
        if conversation.schema and not (conversation.tools and conversation.tools_allowed):
            shape = {"name": "answer", "schema": conversation.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": shape}
        if conversation.tools:
            functions = (
                {"name": t.name, "description": t.description, "parameters": t.schema}
                for t in conversation.tools
            )
            body["tools"] = [{"type": "function", "function": function} for function in functions]
            if not conversation.tools_allowed:
                body["tool_choice"] = "none"
        body["messages"] = [{"role": "system", "content": conversation.system}] if conversation.system else []
        for turn in conversation.turns:
            body["messages"] += [_assistant(turn)] if isinstance(turn, Reply) else _user(turn)
        return body

    def parse(self, body: Json) -> Reply | None:
        if not body.get("choices") or (choice := body["choices"][0]).get("finish_reason") == "error":
            return None
        message, calls = choice["message"], []
        for call in message.get("tool_calls") or ():
            function = call.get("function") or {}
            calls.append(
                ToolCall(*map(as_text, (call.get("id"), function.get("name"), function.get("arguments"))))
            )
        content = message.get("content") or message.get("refusal")
        if isinstance(content, list):
            content = "\n".join(as_text(part.get("text")) for part in content if part.get("type") == "text")
        finish = _FINISHES.get(choice.get("finish_reason") or "", Finish.END)
        return Reply(
            text=as_text(content),
            tool_calls=calls,
            finish=Finish.REFUSAL if message.get("refusal") else finish,
            usage=self.usage(body, "prompt", "completion"),
            served_model=as_text(body.get("model")) or None,
            raw=body,
        )


def _assistant(reply: Reply) -> Json:
    original = reply.raw["choices"][0]["message"]
    message = {"role": "assistant", "content": original.get("content") or ""}
    message |= {key: original[key] for key in _REASONING_FIELDS if original.get(key) is not None}
    if reply.tool_calls:
        message["tool_calls"] = [
            {
                **{key: raw[key] for key in _REASONING_FIELDS if key in raw},
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": call.replayed()},
            }
            for raw, call in zip(original["tool_calls"], reply.tool_calls, strict=True)
        ]
    return message


def _user(turn: UserTurn) -> list[Json]:
    messages: list[Json] = [
        {"role": "tool", "tool_call_id": call.id, "content": result.text} for call, result in turn.results
    ]
    if turn.document:
        # Some servers' chat templates fail on a list of parts.
        messages.append({"role": "user", "content": Joined.of(turn.document, f"\n\n{turn.text}")})
    elif turn.text:
        messages.append({"role": "user", "content": turn.text})
    return messages
