"""OpenAI's and Anthropic's formats, whole and streamed, as the billing server reads and writes them."""

import json
import zlib

DIMENSIONS = 64
PIECE_CHARACTERS = 24


def messages_of(route, body):
    if route == "chat":
        return body["messages"]
    if route == "messages":
        return _anthropic_messages(body)
    if route == "embeddings":
        return [{"role": "user", "content": text} for text in body["input"]]
    messages = [{"role": "system", "content": body["instructions"]}] if body.get("instructions") else []
    for item in body["input"]:
        if item.get("type") == "function_call":
            if messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": None})
            call = _tool_call(item["call_id"], item["name"], item["arguments"])
            messages[-1].setdefault("tool_calls", []).append(call)
        elif item.get("type") == "function_call_output":
            messages.append(
                {"role": "tool", "tool_call_id": item["call_id"], "content": _text(item["output"])}
            )
        elif "role" in item:
            messages.append({"role": item["role"], "content": _text(item["content"])})
    return messages


def tools_of(body):
    tools = body.get("tools") or []
    return [tool if "function" in tool else {"type": "function", "function": tool} for tool in tools]


def body_of(request, reply, tag):
    calls = [
        (f"call_{tag}_{number}", name, arguments if isinstance(arguments, str) else json.dumps(arguments))
        for number, (name, arguments) in enumerate(reply.calls)
    ]
    if request.route == "embeddings":
        body = _embeddings(request)
    else:
        body = {"chat": _chat, "responses": _responses, "messages": _anthropic}[request.route](
            request, reply, calls, tag
        )
    return {"model": request.body["model"], **body}


def _text(content):
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def _tool_call(call_id, name, arguments):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _usage(request, given, produced):
    return {
        f"{given}_tokens": request.input,
        f"{produced}_tokens": request.output,
        "total_tokens": request.tokens,
        f"{given}_tokens_details": {
            "cached_tokens": request.cached,
            "cache_write_tokens": request.cache_written,
        },
        f"{produced}_tokens_details": {"reasoning_tokens": request.reasoning},
    }


def _chat(request, reply, calls, tag):
    message = {"role": "assistant", "content": reply.content}
    if calls:
        message["tool_calls"] = [_tool_call(*call) for call in calls]
    if reply.reasoning:
        message["reasoning_content"] = reply.reasoning
    reason = reply.finish_reason or ("tool_calls" if calls else "stop")
    return {
        "id": f"chatcmpl-{tag}",
        "object": "chat.completion",
        "created": 1,
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": _usage(request, "prompt", "completion"),
    }


def _responses(request, reply, calls, tag):
    output = []
    if reply.reasoning:
        sealed = f"sealed:{reply.reasoning}"
        output.append({"type": "reasoning", "id": f"rs_{tag}", "summary": [], "encrypted_content": sealed})
    if reply.content:
        content = [{"type": "output_text", "text": reply.content, "annotations": []}]
        output.append(
            {
                "type": "message",
                "id": f"msg_{tag}",
                "role": "assistant",
                "status": "completed",
                "content": content,
            }
        )
    for call_id, name, arguments in calls:
        output.append(
            {
                "type": "function_call",
                "id": f"fc_{call_id}",
                "call_id": call_id,
                "name": name,
                "arguments": arguments,
            }
        )
    cut = {"length": "max_output_tokens", "content_filter": "content_filter"}.get(reply.finish_reason)
    return {
        "id": f"resp_{tag}",
        "object": "response",
        "created_at": 1,
        "status": "incomplete" if cut else "completed",
        "incomplete_details": {"reason": cut} if cut else None,
        "output": output,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": _usage(request, "input", "output"),
    }


def _embeddings(request):
    vector = [0.0] * DIMENSIONS
    for word in request.messages[0]["content"].lower().split():
        vector[zlib.crc32(word.encode()) % DIMENSIONS] += 1
    return {
        "object": "list",
        "data": [{"object": "embedding", "index": 0, "embedding": vector}],
        "usage": {"prompt_tokens": request.input, "total_tokens": request.input},
    }


def _anthropic_messages(body):
    messages = [{"role": "system", "content": _text(body["system"])}] if body.get("system") else []
    for message in body["messages"]:
        content = message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        text, calls, thinking = [], [], []
        for block in blocks:
            if block["type"] == "tool_result":
                result = _text(block["content"])
                messages.append({"role": "tool", "tool_call_id": block["tool_use_id"], "content": result})
            elif block["type"] == "tool_use":
                calls.append(_tool_call(block["id"], block["name"], json.dumps(block["input"])))
            else:
                (thinking if block["type"] == "thinking" else text).append(block)
        if text or calls:
            extras = {"tool_calls": calls, "thinking_blocks": thinking}
            said = {"role": message["role"], "content": _text(text)}
            messages.append(said | {name: value for name, value in extras.items() if value})
    return messages


def _anthropic(request, reply, calls, tag):
    content = [{"type": "thinking", "thinking": reply.reasoning, "signature": tag}] if reply.reasoning else []
    content += [{"type": "text", "text": reply.content}] if reply.content else []
    for call_id, name, arguments in calls:
        content.append({"type": "tool_use", "id": call_id, "name": name, "input": json.loads(arguments)})
    usual = "tool_use" if calls else "end_turn"
    return {
        "id": f"msg_{tag}",
        "type": "message",
        "role": "assistant",
        "content": content,
        "stop_reason": {"length": "max_tokens", "content_filter": "refusal"}.get(reply.finish_reason, usual),
        "usage": {
            "input_tokens": request.input - request.cached - request.cache_written,
            "cache_read_input_tokens": request.cached,
            "cache_creation_input_tokens": request.cache_written,
            "output_tokens": request.output,
        },
    }


def events_of(request, body):
    return {"chat": _chat_events, "responses": _responses_events, "messages": _anthropic_events}[
        request.route
    ](request, body)


def _pieces(text):
    """At most a few thousand, so that a huge reply is still quick to send."""
    size = max(PIECE_CHARACTERS, len(text or "") // 4000)
    return [text[start : start + size] for start in range(0, len(text or ""), size)]


def _chat_events(request, body):
    message, head = body["choices"][0]["message"], {"id": body["id"], "object": "chat.completion.chunk"}
    deltas = [{"role": "assistant", "content": ""}]
    for field in ("reasoning_content", "reasoning"):
        deltas += [{field: piece} for piece in _pieces(message.get(field))]
    for detail in message.get("reasoning_details", ()):
        bare = {key: value for key, value in detail.items() if key not in ("text", "signature")}
        parts = [bare | {"text": piece} for piece in _pieces(detail.get("text"))]
        parts.append({key: value for key, value in detail.items() if key != "text"})
        deltas += [{"reasoning_details": [part]} for part in parts]
    content = message["content"]
    pieces = [[part] for part in content] if isinstance(content, list) else _pieces(content)
    deltas += [{"content": piece} for piece in pieces]
    for index, call in enumerate(message.get("tool_calls", ())):
        opening = call | {"index": index, "function": call["function"] | {"arguments": ""}}
        rest = [
            {"index": index, "function": {"arguments": p}} for p in _pieces(call["function"]["arguments"])
        ]
        deltas += [{"tool_calls": [part]} for part in (opening, *rest)]
    yield ": keep-alive"
    for delta in deltas:
        yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}], "usage": None}
    yield head | {
        "choices": [{"index": 0, "delta": {}, "finish_reason": body["choices"][0]["finish_reason"]}]
    }
    is_asked = request.body.get("stream_options", {}).get("include_usage")
    if "usage" in body and (is_asked or body.get("usage_unasked")):
        yield head | {"choices": [], "usage": body["usage"]}
    yield "data: [DONE]"


def _responses_events(request, body):
    yield {"type": "response.created", "response": {"id": body["id"], "status": "in_progress", "error": None}}
    for item in body["output"]:
        for piece in _pieces(_text(item.get("content", ""))):
            yield {"type": "response.output_text.delta", "delta": piece}
        for piece in _pieces(item.get("arguments")):
            yield {"type": "response.function_call_arguments.delta", "delta": piece}
        yield {"type": "response.output_item.done", "item": item}
    yield {"type": f"response.{body['status']}", "response": body}


def _anthropic_events(request, body):
    usage = body.get("usage", {})
    opening = body | {"content": [], "stop_reason": None, "usage": usage and usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": opening}
    yield {"type": "ping"}
    for index, block in enumerate(body["content"]):
        empty = {"text": "", "thinking": "", "signature": "", "input": {}}
        start = {key: empty.get(key, value) for key, value in block.items()}
        yield {"type": "content_block_start", "index": index, "content_block": start}
        deltas = [
            {"type": f"{key}_delta", key: p} for key in ("text", "thinking") for p in _pieces(block.get(key))
        ]
        if "signature" in block:
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        if block.get("input"):
            deltas += [
                {"type": "input_json_delta", "partial_json": p} for p in _pieces(json.dumps(block["input"]))
            ]
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    counts = usage and {"output_tokens": usage["output_tokens"]}
    yield {"type": "message_delta", "delta": {"stop_reason": body["stop_reason"]}, "usage": counts}
    yield {"type": "message_stop"}
