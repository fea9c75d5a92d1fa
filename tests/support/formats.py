"""Each provider's wire format: how it streams a reply, and what it rejects.

A `check` is given the request's body and `owed`: the reasoning and signature that the server attached to each call.
"""

import json
import re
import uuid


class Rejected(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Rejected(message)


def pieces(text, size):
    return [text[start : start + size] for start in range(0, len(text), size)]


def as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def sse(data, event=None):
    return (f"event: {event}\n" if event else "") + f"data: {as_text(data)}\n\n"


def is_json_object(text):
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False


def new_id(prefix, reply, owed, index):
    call_id = prefix + uuid.uuid4().hex[:12]
    if index == 0 and (reply.reasoning or reply.signature):
        owed[call_id] = reply
    return call_id


class OpenAI:
    @staticmethod
    def error(message):
        return {"error": {"message": message, "type": "invalid_request_error"}}

    @staticmethod
    def check(body, owed):
        require(body.get("tools") != [], "tools must not be empty")
        waiting, seen = set(), set()
        for message in body["messages"]:
            require("thinking_blocks" not in message, "unknown field thinking_blocks")
            if message["role"] == "tool":
                require(message["tool_call_id"] in waiting, "a tool message answers no tool call")
                require(
                    isinstance(message["content"], str) or "image_url" not in str(message), "image in a tool message"
                )
                waiting.remove(message["tool_call_id"])
                continue
            require(not waiting, "a tool call has no result")
            require(message.get("content") or message.get("tool_calls"), "a message is empty")
            for each in message.get("tool_calls", []):
                require(each["id"] not in seen and 0 < len(each["id"]) <= 40, "a tool call id is repeated or invalid")
                require(re.fullmatch(r"[\w-]{1,64}", each["function"]["name"]), "invalid function name")
                require(is_json_object(each["function"]["arguments"]), "arguments are not a JSON object")
                waiting.add(each["id"])
                seen.add(each["id"])
                if (reply := owed.get(each["id"])) and reply.signature:
                    signature = each.get("extra_content", {}).get("google", {}).get("thought_signature")
                    require(signature == reply.signature, "the call's signature must be passed back")
                elif reply:
                    require(
                        message.get("reasoning_content") == reply.reasoning, "reasoning_content must be passed back"
                    )
        require(not waiting, "a tool call has no result")

    @staticmethod
    def stream(reply, body, owed):
        def chunk(delta, finish=None):
            return sse({**base, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

        base = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": body.get("model", "m")}
        yield chunk({"role": "assistant", "content": ""})
        yield from (chunk(delta) for delta in reply.deltas or [])
        yield from (chunk({"reasoning_content": piece}) for piece in pieces(reply.reasoning, reply.piece))
        yield from (chunk({"content": piece}) for piece in pieces(reply.text, reply.piece))
        for index, (name, arguments) in enumerate(reply.calls):
            head = {"index": index, "id": new_id("call_", reply, owed, index), "type": "function"}
            if reply.signature and index == 0:
                head["extra_content"] = {"google": {"thought_signature": reply.signature}}
            yield chunk({"tool_calls": [head | {"function": {"name": name, "arguments": ""}}]})
            for piece in pieces(as_text(arguments), reply.piece * 4):
                yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        yield None
        if reply.breaks == "error":
            yield sse({"error": {"message": "Overloaded", "type": "server_error", "code": 503}})
            return
        yield chunk({}, reply.finish or ("tool_calls" if reply.calls else "stop"))
        if reply.tokens:
            usage = dict(zip(("prompt_tokens", "completion_tokens"), reply.tokens, strict=True))
            usage |= {"total_tokens": sum(reply.tokens), "prompt_tokens_details": {"cached_tokens": reply.cached}}
            yield sse({**base, "choices": [], "usage": usage})
        yield sse("[DONE]")


class Responses(OpenAI):
    """OpenAI's other API, to which litellm moves its newer models when they reason and call tools."""

    @staticmethod
    def check(body, owed):
        calls, outputs = (
            [item["call_id"] for item in body["input"] if item.get("type") == kind]
            for kind in ("function_call", "function_call_output")
        )
        require(calls == outputs, "calls and outputs do not match")
        kept = [item.get("encrypted_content") for item in body["input"] if item.get("type") == "reasoning"]
        require(all(owed[each].signature in kept for each in calls if each in owed), "a call lacks its reasoning item")

    @staticmethod
    def stream(reply, body, owed):
        def event(kind, **data):
            return sse({"type": f"response.{kind}", "sequence_number": 0, **data}, f"response.{kind}")

        response = {"id": "resp_1", "object": "response", "created_at": 1, "model": body["model"], "output": []}
        yield event("created", response=response | {"status": "in_progress"})
        items = [{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": reply.signature}] * bool(
            reply.signature
        )
        for piece in pieces(reply.text, reply.piece):
            yield event("output_text.delta", item_id="msg_1", output_index=0, content_index=0, delta=piece)
        for index, (name, arguments) in enumerate(reply.calls):
            item = {
                "type": "function_call",
                "id": f"fc_{index}",
                "call_id": new_id("call_", reply, owed, index),
                "name": name,
            }
            yield event("output_item.added", output_index=len(items), item=item | {"arguments": ""})
            yield event(
                "function_call_arguments.delta", item_id=item["id"], output_index=len(items), delta=as_text(arguments)
            )
            items.append(item | {"arguments": as_text(arguments), "status": "completed"})
            yield event("output_item.done", output_index=len(items) - 1, item=items[-1])
        yield None
        usage = {"input_tokens": reply.tokens[0], "output_tokens": reply.tokens[1], "total_tokens": sum(reply.tokens)}
        yield event("completed", response=response | {"status": "completed", "output": items, "usage": usage})


class Anthropic:
    @staticmethod
    def error(message):
        return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}

    @staticmethod
    def check(body, owed):
        messages = body["messages"]
        require(body.get("max_tokens"), "max_tokens is required")
        require(messages[0]["role"] == messages[-1]["role"] == "user", "the first and last messages must be the user's")
        require(json.dumps(body).count('"cache_control"') <= 4, "at most 4 blocks may have cache_control")
        waiting, seen = [], set()
        for message in messages:
            blocks = message["content"]
            blocks = [{"type": "text", "text": blocks}] if isinstance(blocks, str) else blocks
            require(blocks and all(each["type"] != "text" or each["text"].strip() for each in blocks), "empty content")
            answered = [each["tool_use_id"] for each in blocks if each["type"] == "tool_result"]
            require(
                sorted(answered) == sorted(waiting),
                "tool_use ids were found without tool_result blocks, or the reverse",
            )
            require(
                all(each["type"] == "tool_result" for each in blocks[: len(waiting)]), "tool_result must come first"
            )
            waiting = [each["id"] for each in blocks if each["type"] == "tool_use"]
            require(not waiting or body.get("tools"), "tool_use needs tools")
            require(all(each["type"] != "thinking" or each.get("signature") for each in blocks), "unsigned thinking")
            for call_id in waiting:
                require(
                    call_id not in seen and re.fullmatch(r"[\w-]+", call_id), "a tool_use id is repeated or invalid"
                )
                seen.add(call_id)
                if reply := owed.get(call_id):
                    expected = {"type": "thinking", "thinking": reply.reasoning, "signature": reply.signature}
                    require(blocks[0] == expected, "thinking blocks cannot be modified or left out")

    @staticmethod
    def stream(reply, body, owed):
        def event(kind, **data):
            return sse({"type": kind, **data}, kind)

        usage = {
            "input_tokens": reply.tokens[0] - reply.cached,
            "cache_read_input_tokens": reply.cached,
            "output_tokens": 1,
        }
        start = {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": [],
            "usage": usage,
        }
        yield event("message_start", message=start)
        blocks = []
        if reply.reasoning:
            deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(reply.reasoning, reply.piece)]
            deltas.append({"type": "signature_delta", "signature": reply.signature})
            blocks.append(({"type": "thinking", "thinking": ""}, deltas))
        if reply.text:
            deltas = [{"type": "text_delta", "text": piece} for piece in pieces(reply.text, reply.piece)]
            blocks.append(({"type": "text", "text": ""}, deltas))
        for index, (name, arguments) in enumerate(reply.calls):
            deltas = [
                {"type": "input_json_delta", "partial_json": piece}
                for piece in pieces(as_text(arguments), reply.piece + 2)
            ]
            blocks.append(
                ({"type": "tool_use", "id": new_id("toolu_", reply, owed, index), "name": name, "input": {}}, deltas)
            )
        for index, (block, deltas) in enumerate(blocks):
            yield event("content_block_start", index=index, content_block=block)
            yield from (event("content_block_delta", index=index, delta=delta) for delta in deltas)
            yield event("content_block_stop", index=index)
        yield None
        if reply.breaks == "error":
            yield event("error", error={"type": "overloaded_error", "message": "Overloaded"})
            return
        stop = {"stop": "end_turn", "length": "max_tokens"}.get(reply.finish, "tool_use" if reply.calls else "end_turn")
        yield event("message_delta", delta={"stop_reason": stop}, usage={"output_tokens": reply.tokens[1]})
        yield event("message_stop")


class Ollama:
    @staticmethod
    def error(message):
        return {"error": message}

    @staticmethod
    def check(body, owed):
        for message in body["messages"]:
            require(isinstance(message.get("content", ""), str), "cannot unmarshal array into content of type string")
            require(all(not image.startswith("data:") for image in message.get("images", [])), "illegal base64 data")
            for each in message.get("tool_calls", []):
                require(isinstance(each["function"]["arguments"], dict), "cannot unmarshal string into arguments")

    @staticmethod
    def stream(reply, body, owed):
        def line(done=False, more=None, **message):
            message = {"role": "assistant", "content": "", **message}
            return json.dumps({"model": body["model"], "message": message, "done": done, **(more or {})}) + "\n"

        yield from (line(thinking=piece) for piece in pieces(reply.reasoning, reply.piece))
        yield from (line(content=piece) for piece in pieces(reply.text, reply.piece))
        for name, arguments in reply.calls:
            yield line(tool_calls=[{"function": {"name": name, "arguments": arguments}}])
        yield None
        if reply.breaks == "error":
            yield json.dumps({"error": "Overloaded"}) + "\n"
            return
        counts = dict(zip(("prompt_eval_count", "eval_count"), reply.tokens or (), strict=False))
        yield line(True, {"done_reason": reply.finish or "stop", **counts})


class Gemini(OpenAI):
    @staticmethod
    def check(body, owed):
        def of(part, snake, camel):
            return part.get(snake) or part.get(camel)

        waiting = 0
        for content in body["contents"]:
            answers = [part for part in content["parts"] if of(part, "function_response", "functionResponse")]
            require(len(answers) == waiting, "the numbers of function calls and responses differ")
            calls = [part for part in content["parts"] if of(part, "function_call", "functionCall")]
            waiting = len(calls)
            if calls and (reply := owed.get(json.dumps(of(calls[0], "function_call", "functionCall")["args"]))):
                require(
                    calls[0].get("thoughtSignature") == reply.signature, "function call is missing a thought_signature"
                )
        require(not waiting, "a function call has no response")

    @staticmethod
    def stream(reply, body, owed):
        def chunk(parts, more=None, **candidate):
            return sse({"candidates": [{"content": {"role": "model", "parts": parts}, **candidate}], **(more or {})})

        yield from (chunk([{"text": piece, "thought": True}]) for piece in pieces(reply.reasoning, reply.piece))
        yield from (chunk([{"text": piece}]) for piece in pieces(reply.text, reply.piece))
        if parts := [{"functionCall": {"name": name, "args": arguments}} for name, arguments in reply.calls]:
            if reply.signature:
                parts[0]["thoughtSignature"] = reply.signature
                owed[json.dumps(reply.calls[0][1])] = reply
            yield chunk(parts)
        yield None
        if reply.breaks == "error":
            yield sse({"error": {"code": 503, "message": "Overloaded", "status": "UNAVAILABLE"}})
            return
        usage = {
            "promptTokenCount": reply.tokens[0],
            "candidatesTokenCount": reply.tokens[1],
            "totalTokenCount": sum(reply.tokens),
        }
        yield chunk([{"text": ""}], {"usageMetadata": usage}, finishReason="STOP")


FORMATS = {
    "/chat/completions": OpenAI,
    "/responses": Responses,
    "/v1/messages": Anthropic,
    "/api/chat": Ollama,
    ":streamGenerateContent": Gemini,
}
