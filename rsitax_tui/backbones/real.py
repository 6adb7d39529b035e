"""A chat model and an embedding model behind litellm. Each call is exactly one attempt."""

import asyncio
import copy
import gc
import hashlib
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

from rsitax_tui.backbones.apis.base import function_tool
from rsitax_tui.backbones.catalog import provider_of
from rsitax_tui.backbones.endpoints import Endpoint, table_entry
from rsitax_tui.backbones.failures import failure_in, failure_of_litellm, provider_error, words_of
from rsitax_tui.backbones.passing import (
    PASSING_PROVIDERS,
    Route,
    original_reply,
    passed_on,
    routes_like,
    unpriced_part,
)
from rsitax_tui.backbones.protocol import (
    Completion,
    Embedding,
    PartialReply,
    ProviderError,
    Request,
    at,
)
from rsitax_tui.backbones.quirks import Quirks
from rsitax_tui.backbones.replies import estimate, read_reply, usage_in
from rsitax_tui.backbones.text_calls import with_tools_as_text
from rsitax_tui.backbones.tokens import count_text, truncate
from rsitax_tui.backbones.transport import Exchange, ExchangeEnded, Transport, current_exchange
from rsitax_tui.core.chat import BackboneInfo, Usage, text_of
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
TRANSLATED = (
    "The server of {name} rejected the agent's requests as they were written, so they are translated. "
    "That drops the agent's own settings, other than temperature, stop words and the output limit."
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
# The others go through OpenAI's SDK or a client of litellm's own, and those have our transport already.
_EMBEDDERS_THAT_TAKE_A_CLIENT = ("hosted_vllm", "lm_studio", "openrouter", "voyage")
_OUTPUT_LIMIT = re.compile(r"could not finish the message because max_tokens", re.IGNORECASE)
# Every server of chat completions has fields that it rejects, and a proxy may lack the route to Responses.
_TRANSLATION_MAY_HELP = {"chat": ("bad_request",), "responses": ("unknown_model",)}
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
    warnings.filterwarnings("ignore", message=".* using the `ReadOnly` qualifier")
    # litellm's own client makes the connection, so that its settings for proxies and certificates hold.
    create_client = AsyncHTTPHandler.create_client

    def create_watched_client(*arguments: Any, **options: Any) -> httpx.AsyncClient:
        network = create_client(*arguments, **options)
        return httpx.AsyncClient(transport=Transport(network), timeout=network.timeout)

    # Some routes, such as Cohere's and Gemini's embeddings, ignore the client that they are given.
    AsyncHTTPHandler.create_client = create_watched_client
    litellm.aclient_session = AsyncHTTPHandler().create_client(timeout=None, event_hooks=None)
    litellm.module_level_aclient = AsyncHTTPHandler(client=litellm.aclient_session)

    class KeepClient(CustomLogger):  # type: ignore[misc]
        """litellm forgets the client when it turns a chat request into one for OpenAI's Responses."""

        async def async_pre_call_deployment_hook(self, kwargs: dict[str, Any], call_type: Any) -> Any:
            return kwargs | {"client": litellm.module_level_aclient} if call_type == "aresponses" else None

    litellm.callbacks = [KeepClient()]
    return litellm


def rehearse_a_call() -> None:
    """litellm loads a tokenizer and more at its first call. This one is mocked, so nothing is sent."""
    litellm = load_litellm()
    litellm.encoding.encode(".")
    litellm.completion("openai/gpt-4o", [{"role": "user", "content": "."}], mock_response=".")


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
        self._routes: dict[str, Route] | None = None

    async def complete(self, request: Request) -> Completion:
        quirks, began = self._quirks, now()
        partial = request.partial or PartialReply()
        exchange = Exchange(self._endpoint.foreign_key, quirks.stream, quirks.ask_for_usage, partial)
        if route := await self._route_for(request):
            exchange.as_written = True
            passed = passed_on(route, request, self._endpoint, quirks)
            parsed, failure = await self._send(self._post, exchange, {"request": passed})
        else:
            parsed, failure = await self._send(
                self._litellm.acompletion, exchange, self._options_for(request)
            )
        reply = read_reply(exchange, parsed, request)
        usage = reply.usage
        if usage and (price := self.info.price) and price.off_peak and price.off_peak.covers(began):
            usage = usage.model_copy(update={"off_peak": True})
        if exchange.status == 400 and _OUTPUT_LIMIT.search(words_of(exchange)):
            return Completion(reply.message, "length", usage)
        if failure:
            failure = self._adjusted_to(failure, exchange, request, quirks)
        elif reply.fault:
            failure = provider_error(self._endpoint, *reply.fault)
        if failure:
            was_written = partial.joined() or reply.message["content"] or failure.fault == "garbled"
            failure.billed = usage or (estimate(request, reply.message, partial) if was_written else None)
            raise failure
        # Exact counts matter more than watching, so a server that streams no usage stops streaming.
        self._streams_usage |= exchange.streamed and usage is not None
        if exchange.streamed and not self._streams_usage:
            self._quirks = replace(self._quirks, stream=False)
        misparsed = reply.calls_as_text and not request.tools_as_text
        warning = UNSEEN_REPLY if exchange.url is None else CALLS_AS_TEXT if misparsed else ""
        original = request.original
        if original and original.rejected and self._routes:
            self._routes.pop(original.api, None)
        if original and original.rejected:
            warning = TRANSLATED
        elif route and (part := unpriced_part(exchange.body)):
            warning = (
                f"The agent used {part}. The ledger lacks that charge, so the bill for {{name}} is higher."
            )
        return Completion(
            reply.message,
            reply.finish_reason,
            usage,
            warning.format(name=self.info.name),
            original_reply(original, exchange) if original and route and not misparsed else None,
        )

    async def _route_for(self, request: Request) -> Route | None:
        """None unless this is an outside agent's request that can be passed on as it is."""
        original = request.original
        if not original or original.rejected or request.tools_as_text:
            return None
        if self._routes is None:
            unsent: list[httpx.Request] = []
            if self._provider in PASSING_PROVIDERS:
                # litellm knows each provider's address and headers. A tool can change which API it picks.
                sample = Request([{"role": "user", "content": "."}], [function_tool("sample", "", None)])
                exchange = Exchange(self._endpoint.foreign_key, unsent=unsent)
                await self._send(self._litellm.acompletion, exchange, self._options_for(sample))
            self._routes = routes_like(unsent[0], self._endpoint) if unsent else {}
        return self._routes.get(original.api)

    async def _post(self, request: httpx.Request, timeout: httpx.Timeout, **_: Any) -> None:
        request.extensions["timeout"] = timeout.as_dict()
        await self._litellm.aclient_session.send(request)

    def _options_for(self, request: Request) -> dict[str, Any]:
        if request.tools_as_text:
            request = replace(request, messages=with_tools_as_text(request.messages, request.tools), tools=())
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
        if self._provider == "mistral":
            # Mistral looks in its cache by a key that the turns of one conversation share.
            opening = next((text_of(m) for m in request.messages if m.get("role") == "user"), "")
            options["extra_body"] = {
                "prompt_cache_key": hashlib.sha256(ascii(opening).encode()).hexdigest()[:32]
            }
        # Azure goes through OpenAI's SDK, which has our transport already.
        if self._provider != "azure":
            options["client"] = self._litellm.module_level_aclient
        return options

    def _adjusted_to(
        self, failure: ProviderError, exchange: Exchange, request: Request, used: Quirks
    ) -> ProviderError:
        """The same failure, unless another form of the request should get past it."""
        words = words_of(exchange)
        if exchange.as_written and request.original:
            if failure.fault not in _TRANSLATION_MAY_HELP.get(request.original.api, ()):
                return failure
            request.original.rejected = True
            return provider_error(
                self._endpoint, "adjusted", str(at(exchange.body, "error.message") or words)
            )
        is_about_form = failure.fault in ("bad_request", "tools_unsupported", "unavailable")
        if not is_about_form or exchange.partial.joined() or used.after_rejection(request, words) == used:
            return failure
        # Other calls may have changed the quirks since this one was sent.
        self._quirks = self._quirks.after_rejection(request, words)
        return provider_error(self._endpoint, "adjusted", str(at(exchange.body, "error.message") or words))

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
