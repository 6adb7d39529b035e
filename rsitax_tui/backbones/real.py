"""A chat model and an embedding model behind litellm. Each call is exactly one attempt."""

import asyncio
import copy
import gc
import logging
import os
import re
import threading
import warnings
from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from typing import Any

import httpx

from rsitax_tui.backbones.catalog import provider_of
from rsitax_tui.backbones.endpoints import Endpoint, table_entry
from rsitax_tui.backbones.failures import failure_in, failure_of_litellm, provider_error, words_of
from rsitax_tui.backbones.protocol import Completion, Embedding, Fault, PartialReply, ProviderError, Request
from rsitax_tui.backbones.quirks import Quirks
from rsitax_tui.backbones.replies import at, cut_to_size, ending_of, normalised, usage_in
from rsitax_tui.backbones.tokens import count_messages, count_text, truncate
from rsitax_tui.backbones.transport import Exchange, ExchangeEnded, Transport, current_exchange
from rsitax_tui.core.chat import BackboneInfo, Message, Usage
from rsitax_tui.core.errors import InputError, suggestion
from rsitax_tui.core.text import one_line

CONNECT_TIMEOUT_S = 20.0
UNSEEN_REPLY = (
    "rsitax-tui could not see the provider's own reply to {name}, because litellm sent the request another "
    "way. Every token count of this model is an estimate. `rsitax-tui doctor --backbone {name}` checks it."
)
CALLS_AS_TEXT = (
    "The server of {name} sends tool calls as plain text. They were read from the text. "
    "Its tool-call parser probably does not match the model."
)

_ENVIRONMENT = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    # Any other mode loads a .env file from above the installed package.
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_DROP_PARAMS": "false",
    # With these two, a chat request goes through the client that litellm is given.
    "LITELLM_RUST": "false",
    "EXPERIMENTAL_OPENAI_BASE_LLM_HTTP_HANDLER": "True",
}
_LOGGERS = ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy")
_EMBEDDING_OPTIONS = {"gemini": {"task_type": "RETRIEVAL_DOCUMENT"}, "openai": {"encoding_format": "float"}}
# litellm reaches the others through OpenAI's SDK or a shared client, and those have our transport already.
_EMBEDDERS_THAT_TAKE_A_CLIENT = ("hosted_vllm", "lm_studio", "openrouter", "voyage")
_OUTPUT_LIMIT = re.compile(r"could not finish the message because max_tokens", re.IGNORECASE)
_loading = threading.Lock()


def load_litellm() -> Any:
    """Imports litellm so that it downloads nothing, prints nothing and sends through our transport."""
    with _loading:
        return _configured_litellm()


@cache
def _configured_litellm() -> Any:
    os.environ.update(_ENVIRONMENT)
    # Routers drop a connection that stays silent while a model thinks.
    os.environ.setdefault("AIOHTTP_SO_KEEPALIVE", "true")
    for name in _LOGGERS:
        logging.getLogger(name).disabled = True
    # The import makes a million objects that live for ever. Frozen, no later collection walks them.
    gc.disable()
    try:
        import litellm
        from litellm.integrations.custom_logger import CustomLogger
        from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler
    finally:
        gc.freeze()
        gc.enable()
    litellm.suppress_debug_info = True
    litellm.telemetry = False
    litellm.disable_hf_tokenizer_download = True
    warnings.filterwarnings("ignore", message="Pydantic serializer warnings")
    # litellm's own client makes the connection, so that its settings for proxies and certificates hold.
    litellm.aclient_session = httpx.AsyncClient(transport=Transport(AsyncHTTPHandler().client))
    litellm.module_level_aclient = AsyncHTTPHandler(client=litellm.aclient_session)

    class KeepClient(CustomLogger):  # type: ignore[misc]
        """litellm forgets the client when it turns a chat request into one for OpenAI's Responses."""

        async def async_pre_call_deployment_hook(self, kwargs: dict[str, Any], call_type: Any) -> Any:
            return kwargs | {"client": litellm.module_level_aclient} if call_type == "aresponses" else None

    litellm.callbacks = [KeepClient()]
    return litellm


class _RealModel:
    """Opening one blocks while litellm is imported."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._litellm = load_litellm()
        self._provider = provider_of(self.info.model)
        known = {getattr(name, "value", name) for name in self._litellm.provider_list}
        if self._provider and self._provider not in known:
            hint = suggestion(self._provider, sorted(known))
            typed = self.info.name if self.info.name.lower() == self.info.model.lower() else self.info.model
            raise InputError(
                f"Unknown provider '{self._provider}' in '{typed}'. "
                f"{hint if hint.startswith('Did') else 'Write provider/model, such as openai/gpt-4.1.'} "
                f"For a model on the server at --api-base, write openai/{typed}."
            )

    @property
    def info(self) -> BackboneInfo:
        return self._endpoint.info

    async def _send(
        self, call: Callable[..., Awaitable[Any]], exchange: Exchange, options: dict[str, Any]
    ) -> tuple[Any, ProviderError | None]:
        """Fills in the exchange. Returns litellm's reading of the reply, if it made one, and any failure."""
        endpoint, parsed = self._endpoint, None
        token = current_exchange.set(exchange)
        try:
            # httpx's own limit is on silence, which a trickling reply never reaches.
            async with asyncio.timeout(endpoint.timeout_s):
                parsed = await call(
                    model=endpoint.info.model,
                    api_base=endpoint.api_base,
                    api_key=endpoint.key,
                    timeout=httpx.Timeout(2 * endpoint.timeout_s, connect=CONNECT_TIMEOUT_S),
                    num_retries=0,
                    max_retries=0,
                    **options,
                )
        except ExchangeEnded:
            pass
        except Exception as error:
            if exchange.url is None:
                return None, failure_of_litellm(endpoint, error)
            exchange.error = error
        finally:
            current_exchange.reset(token)
        return parsed, failure_in(endpoint, exchange) if exchange.url else None


class RealBackbone(_RealModel):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._options = self.info.sampling | self._route_options()
        sampling = self.info.sampling
        if objection := self._objection_to(sampling):
            raise InputError(
                f"The preset '{self.info.name}' has a setting that {self.info.model} does not take. "
                f"Remove it in settings.toml. {objection}"
            )
        # Most models reject a temperature while they reason, and litellm does not know of them all.
        reasons_only = "reasoning_effort" in sampling and "temperature" not in sampling
        self._takes_temperature = not reasons_only and not self._objection_to(sampling | {"temperature": 0})
        self._takes_stop = not self._objection_to({"stop": ["."]})
        self._quirks = Quirks.of(self.info.model, stream=endpoint.stream)
        self._streams_usage = False

    async def complete(self, request: Request) -> Completion:
        quirks, began = self._quirks, now()
        partial = request.partial or PartialReply()
        exchange = Exchange(self._endpoint.foreign_key, quirks.stream, quirks.ask_for_usage, partial)
        parsed, failure = await self._send(self._litellm.acompletion, exchange, self._options_for(request))
        given = at(exchange.body, "choices.0.message") or exchange.body.get("message")
        if not exchange.is_chat:
            has_choice = parsed is not None and parsed.choices
            given = parsed.choices[0].message.model_dump(warnings=False) if has_choice else None
        message, calls_as_text = normalised(given if isinstance(given, dict) else {}, request)
        usage = self._usage_of(request, message, exchange, began)
        reason, ending = ending_of(exchange.body if exchange.url else _as_body(parsed))
        if exchange.status == 400 and _OUTPUT_LIMIT.search(words_of(exchange)):
            return Completion(message, "length", usage)
        if failure and exchange.url and failure.fault not in ("lost", "rate_limit", "garbled"):
            failure = self._adjusted_to(exchange, request, quirks) or failure
        if failure := failure or self._failure_in_reply(exchange, message, usage, reason, ending):
            if not usage and (partial.joined() or message["content"] or failure.fault == "garbled"):
                usage = self._priced(_estimate(request, message, partial), began)
            failure.billed = usage
            raise failure
        if exchange.streamed:
            self._note_streamed_usage(usage)
        if shorter := cut_to_size(message):
            message, ending = shorter, "length"
        warning = CALLS_AS_TEXT if calls_as_text else "" if exchange.url else UNSEEN_REPLY
        ending = "tool_calls" if ending == "stop" and "tool_calls" in message else ending
        return Completion(message, ending, usage, warning.format(name=self.info.name))

    def _options_for(self, request: Request) -> dict[str, Any]:
        options = self._options | {"messages": self._quirks.messages_for(request)}
        if request.tools:
            options["tools"] = copy.deepcopy(list(request.tools))
        limit = min(request.max_output_tokens or self.info.output_tokens, self.info.output_tokens)
        if self._endpoint.limits_known or limit < self.info.output_tokens:
            options["max_tokens"] = limit
        if request.temperature is not None and self._takes_temperature:
            options["temperature"] = request.temperature
        if request.stop and self._takes_stop:
            options["stop"] = list(request.stop)
        # Azure goes through OpenAI's SDK, which has our transport already.
        return (
            options if self._provider == "azure" else options | {"client": self._litellm.module_level_aclient}
        )

    def _usage_of(
        self, request: Request, message: Message, exchange: Exchange, began: datetime
    ) -> Usage | None:
        usage = usage_in(exchange.body, lambda: _estimate(request, message, exchange.partial))
        if usage and exchange.streamed and not exchange.whole and usage.usd is None:
            # What a broken stream reported is a running total, which may stop short of what arrived.
            output = max(usage.output, _estimate(request, message, exchange.partial).output)
            is_final = bool(exchange.body.get("error")) and exchange.is_chat
            usage = usage if is_final else usage.model_copy(update={"output": output, "estimated": True})
        return usage and self._priced(usage, began)

    def _priced(self, usage: Usage, began: datetime) -> Usage:
        cheaper = self.info.price and self.info.price.off_peak
        return usage.model_copy(update={"off_peak": True}) if cheaper and cheaper.covers(began) else usage

    def _failure_in_reply(
        self, exchange: Exchange, message: Message, usage: Usage | None, reason: str, ending: str
    ) -> ProviderError | None:
        """An outage can come with status 200, and must not pass for the model's own answer."""
        is_empty = not (message["content"] or "tool_calls" in message or "reasoning_content" in message)
        has_message = at(exchange.body, "choices.0.message") or exchange.body.get("message")
        fault: Fault
        if ending in ("unavailable", "garbled"):
            fault = "garbled" if ending == "garbled" else "unavailable"
            said = f"its reply ended with '{reason}'. {at(exchange.body, 'choices.0.error.message') or ''}"
        elif ending != "stop":
            return None
        elif reason in ("tool_calls", "tool_use") and "tool_calls" not in message:
            fault, said = "garbled", "it announced a tool call and sent none"
        elif exchange.error and not exchange.is_chat:
            fault, said = "garbled", str(exchange.error).partition("Traceback")[0]
        elif exchange.is_chat and not isinstance(has_message, dict):
            fault, said = "unavailable" if "choices" in exchange.body else "lost", "its reply held no message"
        elif is_empty and not (usage and usage.output and not usage.estimated):
            fault, said = "unavailable", "its reply was empty"
        else:
            return None
        return provider_error(self._endpoint, fault, said)

    def _adjusted_to(self, exchange: Exchange, request: Request, used: Quirks) -> ProviderError | None:
        words = words_of(exchange)
        if used.after_rejection(request, words) == used:
            return None
        # Other calls may have changed the quirks since this one was sent.
        self._quirks = self._quirks.after_rejection(request, words)
        return provider_error(self._endpoint, "adjusted", str(at(exchange.body, "error.message") or words))

    def _note_streamed_usage(self, usage: Usage | None) -> None:
        """Exact counts matter more than watching, so a server that streams no usage stops streaming."""
        self._streams_usage |= usage is not None
        if not self._streams_usage:
            self._quirks = replace(self._quirks, stream=False)

    def _route_options(self) -> dict[str, Any]:
        if self._provider == "ollama_chat":
            # By default Ollama cuts a long prompt, and says nothing.
            return {"num_ctx": self.info.context_tokens, "extra_body": {"truncate": False}}
        if self.info.model.startswith("openai/responses/"):
            # Nothing is kept at the provider, so the reasoning travels with the history.
            return {"store": False, "extra_body": {"include": ["reasoning.encrypted_content"]}}
        if self._provider == "openai" and not table_entry(self.info.model):
            return {"allowed_openai_params": ["reasoning_effort"]}
        return {}

    def _objection_to(self, sampling: dict[str, Any]) -> str | None:
        """Why litellm would not send these settings, if it would not."""
        if not sampling or not self._provider:
            return None
        try:
            self._litellm.get_optional_params(
                model=self.info.model.partition("/")[2].removeprefix("responses/"),
                custom_llm_provider=self._provider,
                allowed_openai_params=self._options.get("allowed_openai_params"),
                **sampling,
            )
        except Exception as error:
            return one_line(str(error)).removeprefix("litellm.").partition(" To drop")[0][:400]
        return None


class RealEmbedder(_RealModel):
    async def embed(self, text: str) -> Embedding:
        # A margin for the model's own tokenizer. No provider embeds an empty text.
        text = truncate(text, self.info.context_tokens * 3 // 4) or " "
        options = {"input": [text], **_EMBEDDING_OPTIONS.get(self._provider, {})}
        if self._provider in _EMBEDDERS_THAT_TAKE_A_CLIENT:
            options["client"] = self._litellm.module_level_aclient
        exchange = Exchange(self._endpoint.foreign_key)
        parsed, failure = await self._send(self._litellm.aembedding, exchange, options)
        usage = usage_in(exchange.body, lambda: Usage(input=count_text(text)), has_output=False)
        if not failure:
            try:
                return Embedding([float(number) for number in parsed.data[0]["embedding"]], usage)
            except (AttributeError, LookupError, TypeError, ValueError):
                failure = provider_error(self._endpoint, "lost", "it held no vector")
        failure.billed = usage
        raise failure


def now() -> datetime:
    return datetime.now(UTC)


def _estimate(request: Request, message: Message, partial: PartialReply) -> Usage:
    output = count_text(partial.joined()) or count_messages([message])
    return Usage(input=count_messages(request.messages, request.tools), output=output, estimated=True)


def _as_body(parsed: Any) -> dict[str, Any]:
    return {} if parsed is None else dict(parsed.model_dump(warnings=False))
