"""Reads usage from a provider's own reply, in which nothing is estimated or counted twice."""

from typing import Any

from rsitax_tui.core.chat import Usage

_MOST_TOKENS = 10**9


def reported_usage(body: dict[str, Any], *, has_output: bool = True) -> Usage | None:
    """None unless both input and output were reported, in a shape that is known here."""

    def count(*paths: str) -> int | None:
        """The first that is there, so that two names for one figure are never added."""
        return next((found for path in paths if (found := _number(body, path)) is not None), None)

    def part(*paths: str) -> int:
        return max(count(path) or 0 for path in paths)

    cached = part(*_CACHED)
    written = part(*_CACHE_WRITTEN)
    reasoning = part(*_REASONING)
    total = count("usage.total_tokens", "usage.totalTokens", "usageMetadata.totalTokenCount")
    given, output = count(*_INPUT), count(*_OUTPUT)
    if not has_output:
        given, output = given or total, 0
    if given is None or (output is None and total is None):
        return None
    if count("usage.prompt_tokens", "usage.input_tokens_details.cached_tokens") is None:
        given += sum(part(path) for path in _CACHE_BESIDE_INPUT)
    # Gemini and some others count reasoning beside the output, which only their total shows.
    output = max(output or 0, (total or 0) - given) if has_output else 0
    if not given:
        return None
    cached = min(cached, given)
    return Usage(
        input=given,
        output=output,
        cached=cached,
        cache_written=min(written, given - cached),
        reasoning=min(reasoning, output),
    )


def _number(body: object, path: str) -> int | None:
    for key in path.split("."):
        body = body.get(key) if isinstance(body, dict) else None
    is_count = isinstance(body, int | float) and not isinstance(body, bool) and 0 <= body < _MOST_TOKENS
    return int(body) if is_count else None  # type: ignore[call-overload]


_INPUT = (
    "usage.prompt_tokens",  # chat completions
    "usage.input_tokens",  # Responses, Anthropic
    "usage.inputTokens",  # Bedrock
    "usage.billed_units.input_tokens",  # Cohere
    "usageMetadata.promptTokenCount",  # Gemini
    "prompt_eval_count",  # Ollama
)
_OUTPUT = (
    "usage.completion_tokens",
    "usage.output_tokens",
    "usage.outputTokens",
    "usage.billed_units.output_tokens",
    "usageMetadata.candidatesTokenCount",
    "eval_count",
)
_CACHE_BESIDE_INPUT = (
    "usage.cache_read_input_tokens",
    "usage.cache_creation_input_tokens",
    "usage.cacheReadInputTokens",
    "usage.cacheWriteInputTokens",
)
_CACHED = (
    "usage.prompt_tokens_details.cached_tokens",
    "usage.input_tokens_details.cached_tokens",
    "usage.prompt_cache_hit_tokens",
    "usage.cached_tokens",
    "usage.cache_read_input_tokens",
    "usage.cacheReadInputTokens",
    "usageMetadata.cachedContentTokenCount",
)
_CACHE_WRITTEN = (
    "usage.prompt_tokens_details.cache_write_tokens",
    "usage.input_tokens_details.cache_write_tokens",
    "usage.cache_creation_input_tokens",
    "usage.cacheWriteInputTokens",
)
_REASONING = (
    "usage.completion_tokens_details.reasoning_tokens",
    "usage.output_tokens_details.reasoning_tokens",
    "usage.output_tokens_details.thinking_tokens",
    "usageMetadata.thoughtsTokenCount",
)
