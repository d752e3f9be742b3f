"""The four model protocols: each reads a request into one neutral form and streams a reply."""

from __future__ import annotations

import itertools
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Union

from builders.history import Say, Think

Json = dict[str, Any]

SIGNATURE = "c2lnbmVk"
_serial = itertools.count(1)


def new_id(prefix: str) -> str:
    return f"{prefix}_{next(_serial):08}"


@dataclass
class ToolUse:
    """A call in the client's own terms."""

    name: str
    arguments: Json


Output = Union[Think, Say, ToolUse]


@dataclass
class Item:
    kind: str  # system, user, assistant, reasoning, call or result
    text: str  # of a call, its arguments as JSON
    call_id: str | None = None


@dataclass
class Request:
    """What a client sent to the model, in order."""

    items: list[Item]
    body: Json = field(repr=False)

    def texts(self, *kinds: str) -> list[str]:
        return [item.text for item in self.items if item.kind in kinds]

    def has(self, kind: str, text: str) -> bool:
        """Clients wrap what they pass on, so this looks for a substring."""
        return any(text in whole for whole in self.texts(kind))

    def mentions(self, text: str) -> bool:
        """Whether the text is anywhere in the body, even in a field that has no item."""
        return json.dumps(text)[1:-1] in json.dumps(self.body)

    def unpaired(self) -> list[str | None]:
        """The ids of calls with no later result, and of results with no earlier call."""
        waiting: Counter[str | None] = Counter()
        orphans = []
        for item in self.items:
            if item.kind == "call":
                waiting[item.call_id] += 1
            elif item.kind == "result" and waiting[item.call_id]:
                waiting[item.call_id] -= 1
            elif item.kind == "result":
                orphans.append(item.call_id)
        return [*waiting.elements(), *orphans]


def plain(content: str | list[Json] | None) -> str:
    """The text of a value that is a string or a list of blocks."""
    if isinstance(content, list):
        return "\n".join(block["text"] for block in content if "text" in block)
    return content or ""


class ChatCompletions:
    """OpenCode's, as configured here."""

    @staticmethod
    def read(body: Json) -> Iterator[Item]:
        for message in body["messages"]:
            if reasoning := message.get("reasoning_content"):
                yield Item("reasoning", reasoning)
            if message["role"] == "tool":
                yield Item("result", plain(message["content"]), message["tool_call_id"])
            elif text := plain(message.get("content")):
                yield Item(message["role"], text)
            for call in message.get("tool_calls", []):
                yield Item("call", call["function"]["arguments"], call["id"])

    @staticmethod
    def stream(outputs: Iterable[Output]) -> Iterator[Json | str]:
        head = {"id": new_id("chat"), "object": "chat.completion.chunk", "created": 1}

        def chunk(delta: Json, finish: str | None = None) -> Json:
            return {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

        calls = 0
        yield chunk({"role": "assistant"})
        for output in outputs:
            if isinstance(output, ToolUse):
                function = {"name": output.name, "arguments": json.dumps(output.arguments)}
                call = {"index": calls, "id": new_id("call"), "type": "function"}
                yield chunk({"tool_calls": [{**call, "function": function}]})
                calls += 1
            else:
                key = "reasoning_content" if isinstance(output, Think) else "content"
                yield chunk({key: output.text})
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
        yield {**chunk({}, "tool_calls" if calls else "stop"), "usage": usage}
        yield "[DONE]"


class Messages:
    """Claude Code's."""

    # The client sends reasoning back only to the model that it came from.
    MODEL = "claude-sonnet-4-6"

    @staticmethod
    def read(body: Json) -> Iterator[Item]:
        yield Item("system", plain(body.get("system")))
        for message in body["messages"]:
            content = message["content"]
            for block in content if isinstance(content, list) else [{"text": content}]:
                if "text" in block:
                    yield Item(message["role"], block["text"])
                elif block["type"] == "thinking":
                    yield Item("reasoning", block["thinking"])
                elif block["type"] == "tool_use":
                    yield Item("call", json.dumps(block["input"]), block["id"])
                elif block["type"] == "tool_result":
                    yield Item("result", plain(block.get("content")), block["tool_use_id"])

    @staticmethod
    def block(output: Output) -> list[Json]:
        """An empty content block, then the deltas that fill it."""
        if isinstance(output, Think):
            return [
                {"type": "thinking", "thinking": "", "signature": ""},
                {"type": "thinking_delta", "thinking": output.text},
                {"type": "signature_delta", "signature": SIGNATURE},
            ]
        if isinstance(output, Say):
            return [{"type": "text", "text": ""}, {"type": "text_delta", "text": output.text}]
        return [
            {"type": "tool_use", "id": new_id("toolu"), "name": output.name, "input": {}},
            {"type": "input_json_delta", "partial_json": json.dumps(output.arguments)},
        ]

    @staticmethod
    def stream(outputs: Iterable[Output]) -> Iterator[Json | str]:
        usage = {"input_tokens": 100, "output_tokens": 10}
        head = {"id": new_id("msg"), "type": "message", "role": "assistant", "content": []}
        yield {"type": "message_start", "message": head | {"model": Messages.MODEL, "usage": usage}}
        stop = "end_turn"
        for index, output in enumerate(outputs):
            block, *deltas = Messages.block(output)
            yield {"type": "content_block_start", "index": index, "content_block": block}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
            if isinstance(output, ToolUse):
                stop = "tool_use"
        yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}
        yield {"type": "message_stop"}


class Responses:
    """Codex's."""

    @staticmethod
    def read(body: Json) -> Iterator[Item]:
        yield Item("system", body.get("instructions", ""))
        for item in body["input"]:
            if item["type"] == "message":
                role = "system" if item["role"] == "developer" else item["role"]
                yield Item(role, plain(item["content"]))
            elif item["type"] == "reasoning":
                yield Item("reasoning", plain(item["summary"]))
            elif item["type"] == "function_call":
                yield Item("call", item["arguments"], item["call_id"])
            elif item["type"] == "function_call_output":
                yield Item("result", plain(item["output"]), item["call_id"])

    @staticmethod
    def item(output: Output) -> Json:
        if isinstance(output, Think):
            summary = [{"type": "summary_text", "text": output.text}]
            item = {"type": "reasoning", "summary": summary, "encrypted_content": SIGNATURE}
            return {"id": new_id("rs"), **item}
        if isinstance(output, Say):
            content = [{"type": "output_text", "text": output.text}]
            return {"id": new_id("msg"), "type": "message", "role": "assistant", "content": content}
        call = {"name": output.name, "arguments": json.dumps(output.arguments)}
        return {"id": new_id("fc"), "type": "function_call", "call_id": new_id("call"), **call}

    @staticmethod
    def stream(outputs: Iterable[Output]) -> Iterator[Json | str]:
        response = {"id": new_id("resp")}
        yield {"type": "response.created", "response": response}
        for index, item in enumerate(map(Responses.item, outputs)):
            for stage in ("added", "done"):
                yield {"type": f"response.output_item.{stage}", "output_index": index, "item": item}
        usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
        yield {"type": "response.completed", "response": {**response, "usage": usage}}


class GenerateContent:
    """Gemini CLI's."""

    @staticmethod
    def read(body: Json) -> Iterator[Item]:
        yield Item("system", plain(body.get("systemInstruction", {}).get("parts")))
        for content in body["contents"]:
            for part in content["parts"]:
                if call := part.get("functionCall"):
                    yield Item("call", json.dumps(call["args"]), call.get("id"))
                elif result := part.get("functionResponse"):
                    text = "\n".join(map(str, result["response"].values()))
                    yield Item("result", text, result.get("id"))
                elif part.get("thought"):
                    yield Item("reasoning", part["text"])
                elif "text" in part:
                    yield Item("user" if content["role"] == "user" else "assistant", part["text"])

    @staticmethod
    def chunk(parts: list[Json], **candidate: str) -> Json:
        content = {"role": "model", "parts": parts}
        usage = {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110}
        return {"candidates": [{"content": content, **candidate}], "usageMetadata": usage}

    @staticmethod
    def stream(outputs: Iterable[Output]) -> Iterator[Json | str]:
        calls = []
        for output in outputs:
            if isinstance(output, ToolUse):
                call = {"name": output.name, "args": output.arguments}
                calls.append({"functionCall": call, "thoughtSignature": SIGNATURE})
            elif isinstance(output, Think):
                yield GenerateContent.chunk([{"text": f"**Plan**\n{output.text}", "thought": True}])
            else:
                yield GenerateContent.chunk([{"text": output.text}])
        yield GenerateContent.chunk(calls or [{"text": ""}], finishReason="STOP")


Protocol = Union[ChatCompletions, Messages, Responses, GenerateContent]
