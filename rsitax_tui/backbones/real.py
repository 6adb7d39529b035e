"""A chat model and an embedding model behind litellm. Each call is exactly one attempt."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import httpx

from rsitax_tui.backbones.apis import APIS
from rsitax_tui.backbones.billing import Bill
from rsitax_tui.backbones.catalog import provider_of
from rsitax_tui.backbones.endpoints import Endpoint, endpoint_beside
from rsitax_tui.backbones.failures import failure_in, failure_of_litellm, provider_error, words_of
from rsitax_tui.backbones.litellm_setup import client_argument, load_litellm, route_of
from rsitax_tui.backbones.offline import always_searches
from rsitax_tui.backbones.passing import Passing, original_reply
from rsitax_tui.backbones.protocol import (
    Completion,
    Embedding,
    PartialReply,
    ProviderError,
    Request,
    at,
)
from rsitax_tui.backbones.quirks import Quirks
from rsitax_tui.backbones.replies import Reply, estimate, read_reply
from rsitax_tui.backbones.routes import (
    PROVIDERS,
    UNSAFE_ROUTES,
    address_of,
    detour_to,
    gemini_embedding_request,
    is_makers_own,
)
from rsitax_tui.backbones.tokens import count_text, truncate
from rsitax_tui.backbones.translating import Translating
from rsitax_tui.backbones.transport import Exchange, ExchangeEnded, current_exchange
from rsitax_tui.core.chat import BackboneInfo, Usage
from rsitax_tui.core.errors import InputError, suggestion
from rsitax_tui.core.settings import Settings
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
CALLS_LEFT_AS_TEXT = (
    "The server of {name} sends tool calls as plain text, and the agent got them as that. Its tool-call "
    "parser probably does not match the model. With --tool-protocol text they are read from the text."
)
SEARCHES = "{name} searches the web by itself, and this task has no network. Choose another backbone."
UNPRICED = (
    "The provider of {name} charges for {what}. No rate for that is known, so its bill differs from the "
    "ledger."
)

_MOST_NAMED = 12
_OUTPUT_LIMIT = re.compile(r"could not finish the message because max_tokens", re.IGNORECASE)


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
        model = detour_to(endpoint).get("model", self.info.model)
        if route_of(model, endpoint.api_base) in UNSAFE_ROUTES:
            raise InputError(
                f"litellm sends {self.info.model} by a route on which a redirect could take your key to "
                "another host. Choose a newer model."
            )
        # litellm would send the requests, with that server's key, to OpenAI.
        if address_of(endpoint) == "":
            variable = PROVIDERS[self._provider].address_variables[0]
            raise InputError(
                f"{self.info.model} needs its server's address. Give --api-base, or set {variable}."
            )

    @property
    def info(self) -> BackboneInfo:
        return self._endpoint.info

    async def _send(
        self, call: Callable[..., Awaitable[Any]], exchange: Exchange, options: dict[str, Any]
    ) -> tuple[Any, ProviderError | None]:
        """Fills in the exchange. Returns litellm's reading of the reply, if it made one, and any failure."""
        endpoint, parsed = self._endpoint, None
        usual = {
            "model": endpoint.info.model,
            "api_base": endpoint.api_base,
            "api_key": endpoint.key,
            "timeout": httpx.Timeout(2 * endpoint.timeout_s, connect=CONNECT_TIMEOUT_S),
            "num_retries": 0,
            "max_retries": 0,
        }
        token = current_exchange.set(exchange)
        try:
            # httpx's own limit is on silence, which a trickling reply never reaches.
            async with asyncio.timeout(endpoint.timeout_s):
                parsed = await call(**usual | options)
        except ExchangeEnded:
            pass
        except Exception as error:
            if exchange.url is None:
                return None, failure_of_litellm(endpoint, error)
            exchange.error = error
        finally:
            current_exchange.reset(token)
        return parsed, failure_in(endpoint, exchange) if exchange.url else None

    async def _post(self, request: httpx.Request, timeout: httpx.Timeout, **_: Any) -> None:
        """Stands in for a call of litellm's, where the request is already written."""
        request.extensions["timeout"] = timeout.as_dict()
        await self._litellm.aclient_session.send(request)


class RealBackbone(_RealModel):
    def __init__(self, endpoint: Endpoint, settings: Settings) -> None:
        super().__init__(endpoint)
        self._settings = settings
        self._translating = Translating(endpoint)
        self._passing = Passing(endpoint, self._translating.sampling)
        self._quirks = Quirks.of(self.info.model, stream=endpoint.stream)
        self._streams_usage = False
        self._others: dict[str, RealBackbone | None] = {self.info.model.rpartition("/")[2]: self}

    def other_model(self, name: str) -> BackboneInfo | None:
        other = self._other(name)
        return other.info if other else None

    async def complete(self, request: Request) -> Completion:
        if request.offline and always_searches(self.info.model):
            raise ProviderError("unknown_model", SEARCHES.format(name=self.info.name))
        name = request.named_model
        other = self._other(name) if name else None
        if name is None or other is self:
            return await self._complete(request)
        if other and not (request.offline and always_searches(other.info.model)):
            return await self._have_answered_by(other, name, request)
        completion = await self._complete(request)
        said = f"The agent asked for {_listed({name})} in some calls, but {self.info.name} answered them."
        return replace(completion, departures=(*completion.departures, said))

    def _other(self, name: str) -> "RealBackbone | None":
        if name not in self._others:
            endpoint = is_makers_own(self._endpoint) and endpoint_beside(self._endpoint, name, self._settings)
            self._others[name] = RealBackbone(endpoint, self._settings) if endpoint else None
        return self._others[name]

    async def _have_answered_by(self, other: "RealBackbone", name: str, request: Request) -> Completion:
        """The run records only the backbone's rates, so each such call carries its own cost."""

        def priced(usage: Usage | None) -> Usage:
            usage = usage or estimate(request, {}, request.partial or PartialReply())
            price = other.info.price
            usd = price.usd_for(usage) if price and usage.usd is None else usage.usd
            return usage.model_copy(update={"model": other.info.name, "usd": usd})

        try:
            completion = await other._complete(replace(request, price=None, passed=None))
        except ProviderError as error:
            error.billed = priced(error.billed) if error.costs else error.billed
            if error.fault not in ("unknown_model", "auth"):
                raise
            # A proxy may lack the model, or the key may not be allowed to use it.
            self._others[name] = None
            raise provider_error(self._endpoint, "adjusted", str(error)) from None
        usage = completion.usage or estimate(request, completion.message, PartialReply())
        said = f"{other.info.name} answered the calls for which the agent chose it, at its own price."
        return replace(
            completion, usage=priced(usage), departures=(*completion.departures, said), passed=None
        )

    async def _complete(self, request: Request) -> Completion:
        quirks, began = self._quirks, now()
        partial = request.partial or PartialReply()
        passes = self._passing.takes(request)
        exchange = Exchange(self._endpoint.foreign_key, quirks.stream, quirks.ask_for_usage, partial, passes)
        if passes:
            passed, lost = self._passing.written(request, quirks)
            parsed, failure = await self._send(self._post, exchange, {"request": passed})
        else:
            options, lost = self._translating.options_for(request, quirks)
            parsed, failure = await self._send(self._litellm.acompletion, exchange, options)
        reply = read_reply(exchange, parsed, request)
        price, host = request.price or self.info.price, exchange.url.host if exchange.url else ""
        bill = Bill(self.info, price, host, exchange.format.charges_in(exchange.body), self.other_model)
        usage = reply.usage
        if usage and price and price.off_peak and price.off_peak.covers(began):
            usage = usage.model_copy(update={"off_peak": True})
        usage = usage and bill.applied_to(usage)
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
        self._passing.was_answered(request, passed=passes)
        # Exact counts matter more than watching, so a server that streams none stops streaming.
        self._streams_usage |= bool(exchange.events and usage and not usage.estimated)
        if exchange.events and not self._streams_usage:
            self._quirks = replace(self._quirks, stream=False)
        return Completion(
            reply.message,
            reply.finish_reason,
            usage,
            self._warning(request, exchange, reply, bill),
            original_reply(request.original, exchange) if request.original and passes else None,
            tuple(self._departures(request, lost, passed=passes)),
            passes if request.original else None,
        )

    def _warning(self, request: Request, exchange: Exchange, reply: Reply, bill: Bill) -> str:
        name = self.info.name
        if exchange.url is None:
            return UNSEEN_REPLY.format(name=name)
        if reply.calls_as_text and not request.tools_as_text:
            return (CALLS_LEFT_AS_TEXT if exchange.as_written else CALLS_AS_TEXT).format(name=name)
        is_reported = reply.usage and reply.usage.usd is not None
        gaps = set() if is_reported else set(bill.gaps())
        return UNPRICED.format(name=name, what=_listed(gaps)) if gaps else ""

    def _departures(self, request: Request, lost: set[str], *, passed: bool) -> Iterator[str]:
        name = self.info.name
        if request.original and not passed:
            yield f"The agent's requests in {APIS[request.original.api].title} are translated for {name}."
        if lost:
            yield f"Requests reach {name} without: {_listed(lost)}."

    def _adjusted_to(
        self, failure: ProviderError, exchange: Exchange, request: Request, used: Quirks
    ) -> ProviderError:
        """The same failure, unless another form of the request should get past it."""
        words, passed = words_of(exchange), exchange.as_written
        is_about_form = failure.fault in ("bad_request", "tools_unsupported", "unavailable")
        mended = used.after_rejection(request, words)
        helps = is_about_form and not exchange.partial.joined() and mended != used
        if helps and passed:
            # Most quirks leave an agent's own request alone, since the agent knows best how to mend it.
            before, after = (self._passing.written(request, quirks)[0].content for quirks in (used, mended))
            helps = before != after
        if helps:
            # Other calls may have changed the quirks since this one was sent.
            self._quirks = self._quirks.after_rejection(request, words)
        elif not self._passing.tries_translation_after(request, failure.fault, passed=passed):
            return failure
        return provider_error(self._endpoint, "adjusted", str(at(exchange.body, "error.message") or words))


class RealEmbedder(_RealModel):
    async def embed(self, text: str) -> Embedding:
        # A margin for the model's own tokenizer. No provider embeds an empty text.
        text = truncate(text, self.info.context_tokens * 3 // 4) or " "
        exchange = Exchange(self._endpoint.foreign_key)
        vector, failure = await self._vector_of(text, exchange)
        fields = exchange.format.usage_fields
        usage = fields.read(exchange.body, lambda: Usage(input=count_text(text)), has_output=False)
        if not failure:
            try:
                return Embedding([float(number) for number in vector], usage)
            except (TypeError, ValueError):
                failure = provider_error(self._endpoint, "lost", "it held no vector")
        failure.billed = usage
        raise failure

    async def _vector_of(self, text: str, exchange: Exchange) -> tuple[Any, ProviderError | None]:
        """What the reply holds where the vector belongs, and any failure."""
        if self._provider == "gemini":
            _, failure = await self._send(self._post_to_gemini, exchange, {"text": text})
            return at(exchange.body, "embeddings.0.values"), failure
        options = {"input": [text], **client_argument(self._endpoint, embeds=True)}
        if self._provider == "openai":
            options["encoding_format"] = "float"
        parsed, failure = await self._send(self._litellm.aembedding, exchange, options)
        return parsed and at(parsed.model_dump(warnings=False), "data.0.embedding"), failure

    async def _post_to_gemini(self, text: str, timeout: httpx.Timeout, **_: Any) -> None:
        await self._post(gemini_embedding_request(self._endpoint, text), timeout)


def _listed(names: set[str]) -> str:
    """An agent chooses these names, so there may be any number of them."""
    listed = one_line(", ".join(name[:80] for name in sorted(names)[:_MOST_NAMED]))
    return f"{listed} and more" if len(names) > _MOST_NAMED else listed


def now() -> datetime:
    return datetime.now(UTC)
