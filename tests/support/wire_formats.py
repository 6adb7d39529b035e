"""OpenAI's three JSON formats, as the billing server reads and writes them."""

import json
import zlib

DIMENSIONS = 64


def messages_of(route, body):
    if route == "chat":
        return body["messages"]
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
        body = (_chat if request.route == "chat" else _responses)(request, reply, calls, tag)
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
        f"{given}_tokens_details": {"cached_tokens": request.cached},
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
