import time
from email.utils import formatdate

import pytest

from rsitax_tui.backbones.apis import format_at
from rsitax_tui.backbones.failures import classify, retry_after_s
from rsitax_tui.core.chat import Usage

WORDINGS = {
    "context_overflow": [
        (400, "This model's maximum context length is 128000 tokens. However, you requested 130000"),
        (400, "Your input exceeds the context window of this model."),
        (400, "Input tokens exceed the configured limit of 272000 tokens."),
        (400, "prompt is too long: 210000 tokens > 200000 maximum"),
        (400, "input length and `max_tokens` exceed context limit: 188240 + 21333 > 200000"),
        (400, "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."),
        (400, "This endpoint's maximum context length is 163840 tokens."),
        (400, "the input length exceeds the context length"),
        (400, "the request exceeds the available context size, try increasing it"),
        (400, "The decoder prompt (length 9000) is longer than the maximum model length of 8192."),
        (400, "The input (9000 tokens) is longer than the model's context length (8192 tokens)."),
        (400, "Input is too long for requested model."),
        (400, "This model's maximum prompt length is 131072 but the request contains 140000 tokens."),
        (400, "Prompt contains 40000 tokens, too large for model with 32768 maximum context length"),
        (400, "Please reduce the length of the messages or completion."),
        (400, "Invalid request: Your request exceeded model token limit: 262144"),
        (422, "`inputs` tokens + `max_new_tokens` must be <= 4096"),
        (500, "context length exceeded"),
        (413, "<html>Request Entity Too Large</html>"),
    ],
    "quota": [
        (429, "You exceeded your current quota, please check your plan and billing details."),
        (429, 'You exceeded your current quota. "quotaId": "GenerateRequestsPerDayPerProjectPerModel"'),
        (429, "Rate limit exceeded: free-models-per-day"),
        (429, "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 50000."),
        (413, "Request too large for model `x` on tokens per minute (TPM)"),
        (402, "Insufficient Balance"),
        (400, "Your credit balance is too low to access the Anthropic API."),
        (400, "You have reached your specified API usage limits."),
        (403, "Key limit exceeded"),
        (400, "Budget has been exceeded! Current cost: 10.1"),
    ],
    "rate_limit": [
        (429, ""),
        (429, 'You exceeded your current quota. "quotaId": "GenerateRequestsPerMinutePerProjectPerModel"'),
        (429, "Rate limit reached on requests per min (RPM). Add a payment method at /account/billing."),
        (429, "Too many tokens, please wait before trying again."),
        (429, "20,000 input tokens per minute. Reduce the prompt length or the maximum tokens requested"),
    ],
    "auth": [(401, ""), (403, "Forbidden"), (400, "API key not valid. Please pass a valid API key.")],
    "unknown_model": [(404, "Not Found"), (400, "Model Not Exist"), (400, "a/b is not a valid model ID")],
    "tools_unsupported": [
        (400, "registry.ollama.ai/library/smol:latest does not support tools"),
        (404, "No endpoints found that support tool use."),
        (400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'),
        (500, "tools param requires --jinja flag"),
        (400, "Function calling is not enabled for models/gemma-3-27b-it"),
        (400, "deepseek-reasoner does not support Function Calling"),
        (400, "perplexity does not support parameters: ['tools'], for model=sonar."),
        (400, "`tool calling` is not supported with this model"),
    ],
    "content_refused": [
        (400, "Invalid prompt: your prompt was flagged as potentially violating our usage policy."),
        (400, "The response was filtered due to the prompt triggering the content management policy."),
        (400, "Content Exists Risk"),
        (403, '{"code": "misalignment_policy_violation"}'),
        (403, "a/b requires moderation. Your input was flagged for violence"),
    ],
    "garbled": [
        (400, '{"code": "tool_use_failed", "failed_generation": "the prompt is too long"}'),
        (500, "error parsing tool call: raw='{', err=unexpected end of JSON input"),
    ],
    "bad_request": [
        (400, "Invalid 'messages[1].tool_calls': empty array."),
        (404, "No endpoints found that support image input"),
        (500, "this model is missing data required for image input"),
    ],
    "unavailable": [(500, ""), (503, "The model is overloaded."), (529, "Overloaded"), (408, "")],
}


@pytest.mark.parametrize("fault", WORDINGS)
def test_each_providers_wording(fault):
    assert [(status, words) for status, words in WORDINGS[fault] if classify(status, words) != fault] == []


@pytest.mark.parametrize(
    ("headers", "words", "seconds"),
    [
        ({"retry-after": "2"}, "", 2),
        ({"retry-after": "2", "retry-after-ms": "1500"}, "", 1.5),
        ({"retry-after": "-5"}, "", 0),
        ({"retry-after": "nan"}, "", None),
        ({"retry-after": "soon"}, "", None),
        ({}, "Please try again in 1m30.5s.", 90.5),
        ({}, "Please try again in 20ms.", 0.02),
        ({}, '{"retryDelay": "37s"}', 37),
    ],
)
def test_the_wait_that_a_provider_asks_for(headers, words, seconds):
    assert retry_after_s(headers, words) == seconds


def test_retry_after_as_a_date(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1_000_000_000)
    assert retry_after_s({"retry-after": formatdate(1_000_000_090, usegmt=True)}, "") == 90


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        ({"prompt_tokens": 10, "completion_tokens": 0}, Usage(input=10)),
        (
            {"prompt_tokens": 10, "completion_tokens": 5, "prompt_cache_hit_tokens": 8}
            | {"prompt_tokens_details": {"cached_tokens": 8}},
            Usage(input=10, output=5, cached=8),
        ),
        (
            {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 35}
            | {"completion_tokens_details": {"reasoning_tokens": 20}},
            Usage(input=10, output=25, reasoning=20),
        ),
        (
            {"prompt_tokens": 10, "completion_tokens": 5, "cache_creation_input_tokens": 4}
            | {"prompt_tokens_details": {"cache_write_tokens": 4}},
            Usage(input=10, output=5, cache_written=4),
        ),
        (
            {"inputTokens": 10, "outputTokens": 5, "cacheReadInputTokens": 80, "totalTokens": 95},
            Usage(input=90, output=5, cached=80),
        ),
        (
            {"input_tokens": 0, "output_tokens": 5, "cache_read_input_tokens": 80},
            Usage(input=80, output=5, cached=80),
        ),
        ({"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}, None),
        ({"prompt_tokens": 10, "completion_tokens": None}, Usage(input=10, output=7, estimated=True)),
        ({"prompt_tokens": -1, "completion_tokens": 5}, Usage(input=70, output=5, estimated=True)),
        ({"completion_tokens": 5, "total_tokens": 15}, Usage(input=10, output=5)),
        ({"prompt_tokens": 10, "total_tokens": 15}, Usage(input=10, output=5)),
        ({"total_tokens": 100}, Usage(input=70, output=30, estimated=True)),
        (
            {"prompt_tokens": 10, "completion_tokens": 5, "reasoning_tokens": 20},
            Usage(input=10, output=25, reasoning=20),
        ),
        ({"prompt_tokens": float("nan"), "completion_tokens": "5"}, None),
        ([], None),
        ({"prompt_tokens": 1, "completion_tokens": 2, "cost": 0.5}, Usage(input=1, output=2, usd=0.5)),
        ({"prompt_tokens": 1, "completion_tokens": 2, "cost": 0}, Usage(input=1, output=2)),
        (
            {"prompt_tokens": 1, "completion_tokens": 2, "cost": 0, "is_byok": False},
            Usage(input=1, output=2, usd=0),
        ),
        (
            {"prompt_tokens": 1, "completion_tokens": 2, "cost": 0.25, "is_byok": True}
            | {"cost_details": {"upstream_inference_cost": 5}},
            Usage(input=1, output=2, usd=5.25),
        ),
    ],
)
def test_usage_in_each_providers_shape(usage, expected):
    api = format_at("/converse" if "inputTokens" in usage else "/chat/completions")
    assert api.usage_in({"usage": usage}, lambda: Usage(input=70, output=7)) == expected
