"""Loopback servers that behave as particular providers do, going by their documentation.

Each has its provider's dialect, rejects what that provider rejects, caches as it does, and bills in dollars
at rates written here, apart from the product's own.
"""

import hashlib
import json
import re
from dataclasses import replace
from itertools import pairwise

from rsitax_tui.core.chat import text_of
from tests.support.billing_server import BillingServer, Raw, Reply


class StrictProvider(BillingServer):
    backbone = None
    route = "chat"

    def __init__(self, model):
        """`model(Received) -> Reply` says what the model answers."""
        super().__init__(self._answer)
        self.model = model
        self.rejected = []
        self._cached_starts = {}

    def problem_with(self, request):
        """The provider's words for what is wrong with a request, if anything is."""

    def rates(self, request):
        """Dollars per million tokens of input, cache reads, cache writes and output."""
        raise NotImplementedError

    def usd(self, request=None):
        if request is None:
            return sum(map(self.usd, self.requests))
        fresh = request.input - request.cached - request.cache_written
        counts = (fresh, request.cached, request.cache_written, request.output)
        return sum(count * rate for count, rate in zip(counts, self.rates(request), strict=True)) / 1e6

    def caches(self, request):
        """Whether it does, and whether it charges for writing."""
        return True, False

    def _answer(self, request):
        assert request.route == self.route
        if problem := _unanswered_call(request.messages) or self.problem_with(request):
            self.rejected.append(problem)
            return Raw(400, {"error": {"type": "invalid_request_error", "message": problem}})
        reply = self.model(request)
        if not isinstance(reply, Reply):
            return reply
        size = reply.input or len(request.text) // 4
        caches, charges = self.caches(request)
        starts = [_digest(request, count) for count in range(1, len(request.messages) + 1)]
        cached = min(max(self._cached_starts.get(start, 0) for start in starts), size) if caches else 0
        if caches:
            self._cached_starts[starts[-1]] = size
        written = size - cached if caches and charges else 0
        reasoning = reply.reasoning or f"Thinking about {starts[-1]}."
        return replace(reply, input=size, cached=cached, cache_written=written, reasoning=reasoning)


class DeepSeek(StrictProvider):
    backbone = "deepseek-v4.1-flash"
    off_peak = False

    def rates(self, request):
        return (0.15, 0.003, 0, 0.60) if self.off_peak else (0.30, 0.006, 0, 1.20)

    def problem_with(self, request):
        for count, message in enumerate(request.messages):
            if message.get("tool_calls") and not message.get("reasoning_content", "").strip():
                return f"messages[{count}]: The reasoning_content in the thinking mode must be passed back."
        if "stream_options" in request.body and not request.body.get("stream"):
            return "stream_options should be set along with stream = true"
        return None

    def reshape(self, request, body):
        body["usage"] |= {
            "prompt_cache_hit_tokens": request.cached,
            "prompt_cache_miss_tokens": request.input - request.cached,
        }


class OpenAI(StrictProvider):
    backbone, route = "gpt-6-luna", "responses"

    def rates(self, request):
        return 0.10, 0.01, 0.125, 0.50

    def caches(self, request):
        return True, True

    def problem_with(self, request):
        if (
            unknown := {"temperature", "top_p", "max_tokens", "messages", "stream_options"}
            & request.body.keys()
        ):
            return f"Unsupported parameter: '{unknown.pop()}' is not supported with this model."
        items = request.body["input"]
        for item in items:
            if item.get("type") == "reasoning" and not item.get("encrypted_content"):
                return (
                    f"Item with id '{item.get('id')}' not found. Items are not persisted when store is false."
                )
        calls = sum(bool(message.get("tool_calls")) for message in request.messages)
        if calls > sum(item.get("type") == "reasoning" for item in items):
            return "Item of type 'function_call' was provided without its required 'reasoning' item."
        return None


class Anthropic(StrictProvider):
    backbone, route = "anthropic/claude-haiku-5-5", "messages"

    def rates(self, request):
        return (0.5, 0.05, 0.625, 2.5) if request.input > 100_000 else (0.1, 0.01, 0.125, 0.5)

    def caches(self, request):
        return "cache_control" in json.dumps(request.body["messages"][-1]), True

    def problem_with(self, request):
        if unknown := {"stream_options", "temperature", "top_p"} & request.body.keys():
            return f"{unknown.pop()}: Extra inputs are not permitted"
        if "max_tokens" not in request.body:
            return "max_tokens: Field required"
        if request.text.count('"cache_control"') > 4:
            return "A maximum of 4 blocks with cache_control may be provided."
        return _unbound_block(request, "thinking_blocks")

    def reshape(self, request, body):
        body["content"][0]["signature"] = _digest(request, len(request.messages))


class OpenRouter(StrictProvider):
    """No price of these models is listed anywhere, so only the reported cost can give the bill."""

    def rates(self, request):
        return 1.7, 0.13, 2.1, 7.3

    def reshape(self, request, body):
        message = body["choices"][0]["message"]
        message["reasoning"] = message.pop("reasoning_content")
        message["reasoning_details"] = [self.detail(request, message["reasoning"]) | {"index": 0}]
        cost = self.usd(request)
        body["usage"] |= {"cost": cost, "is_byok": False, "cost_details": {"upstream_inference_cost": cost}}


class OpenRouterClaude(OpenRouter):
    backbone = "openrouter/anthropic/claude-unlisted"

    def caches(self, request):
        # The mark counts only inside a part of the content.
        return "cache_control" in json.dumps(request.messages[-1]["content"]), True

    def detail(self, request, reasoning):
        return {
            "type": "reasoning.text",
            "text": reasoning,
            "signature": _digest(request, len(request.messages)),
        }

    def problem_with(self, request):
        return _unbound_block(request, "reasoning_details")


class OpenRouterGemini(OpenRouter):
    backbone = "openrouter/google/gemini-3-unlisted"

    def detail(self, request, reasoning):
        return {"type": "reasoning.encrypted", "data": f"sealed:{reasoning}"}

    def problem_with(self, request):
        for message in request.messages:
            if message.get("tool_calls") and "sealed:" not in json.dumps(message.get("reasoning_details")):
                return "Function call is missing a thought_signature in functionCall parts."
        return None


class Mistral(StrictProvider):
    backbone = "mistral/mistral-large-latest"

    def rates(self, request):
        return 0.7, 0.07, 0, 2.1

    def caches(self, request):
        return "prompt_cache_key" in request.body, False

    def problem_with(self, request):
        if unknown := {"stream_options", "max_completion_tokens"} & request.body.keys():
            return f"body.{unknown.pop()}: Extra inputs are not permitted"
        for before, message in pairwise(request.messages):
            if (before["role"], message["role"]) == ("tool", "user"):
                return "Unexpected role 'user' after role 'tool'"
            if unknown := message.keys() - {"role", "content", "tool_calls", "tool_call_id", "name"}:
                return f"body.messages.{unknown.pop()}: Extra inputs are not permitted"
            if not (message.get("content") or message.get("tool_calls")):
                return "Assistant message must have either content or tool_calls, but not none."
            if not re.fullmatch(r"[a-zA-Z0-9]{9}", message.get("tool_call_id", "a" * 9)):
                return "Tool call id must be a-z, A-Z, 0-9, with a length of 9."
        return None

    def reshape(self, request, body):
        message = body["choices"][0]["message"]
        thinking = {
            "type": "thinking",
            "thinking": [{"type": "text", "text": message.pop("reasoning_content")}],
        }
        message["content"] = [thinking, {"type": "text", "text": message["content"] or ""}]
        for call in message.get("tool_calls", ()):
            call["id"] = hashlib.sha256(call["id"].encode()).hexdigest()[:9]
        body["usage_unasked"] = True


PROVIDERS = [DeepSeek, OpenAI, Anthropic, OpenRouterClaude, OpenRouterGemini, Mistral]


def _digest(request, count):
    """Of the tools and the first messages, whatever their marks for the cache."""
    tools = [tool["function"]["name"] for tool in request.tools]
    said = [(message["role"], text_of(message)) for message in request.messages[:count]]
    return hashlib.sha256(json.dumps([tools, said]).encode()).hexdigest()[:16]


def _unanswered_call(messages):
    asked = [call["id"] for message in messages for call in message.get("tool_calls") or ()]
    answered = [message["tool_call_id"] for message in messages if message["role"] == "tool"]
    return None if asked == answered else "Each tool call must be followed by its result."


def _unbound_block(request, field):
    """Claude accepts a block of thinking only after the tools and messages that it was written for."""
    for count, message in enumerate(request.messages):
        if any(block.get("signature") != _digest(request, count) for block in message.get(field, ())):
            return (
                f"messages.{count}.content.0: Invalid `signature` in `thinking` block. "
                "The block is bound to a different conversation."
            )
    return None
