"""The APIs, addresses and keys of the providers that are not left to litellm alone."""

import json
import os
import re
from dataclasses import dataclass, field

import httpx

from rsitax_tui.backbones.apis import APIS
from rsitax_tui.backbones.catalog import NO_KEY, provider_of
from rsitax_tui.backbones.endpoints import Endpoint, table_entry
from rsitax_tui.core.chat import ApiName
from rsitax_tui.core.errors import InputError


@dataclass(frozen=True)
class Provider:
    """Its variables are those that litellm reads, so that every call of a run goes to one address."""

    address: str
    """Empty for a server that users run themselves."""
    address_variables: tuple[str, ...]
    key_variables: tuple[str, ...] = ()
    """Beside the usual one, which the endpoint holds."""
    version: str = ""
    """Added to an address that does not end with it."""


# An outside agent's request can be passed on to these.
PROVIDERS = {
    "anthropic": Provider("https://api.anthropic.com", ("ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL")),
    "deepseek": Provider("https://api.deepseek.com/beta", ("DEEPSEEK_API_BASE",)),
    "groq": Provider("https://api.groq.com/openai/v1", ("GROQ_API_BASE",)),
    "hosted_vllm": Provider("", ("HOSTED_VLLM_API_BASE",), ("HOSTED_VLLM_API_KEY",)),
    "lm_studio": Provider("", ("LM_STUDIO_API_BASE",), ("LM_STUDIO_API_KEY",)),
    "mistral": Provider("https://api.mistral.ai/v1", ("MISTRAL_AZURE_API_BASE",), version="/v1"),
    "openai": Provider("https://api.openai.com/v1", ("OPENAI_BASE_URL", "OPENAI_API_BASE")),
    "openrouter": Provider("https://openrouter.ai/api/v1", ("OPENROUTER_API_BASE",), ("OR_API_KEY",)),
    "together_ai": Provider(
        "https://api.together.ai/v1",
        ("TOGETHER_AI_API_BASE",),
        ("TOGETHER_API_KEY", "TOGETHER_AI_API_KEY", "TOGETHERAI_API_KEY", "TOGETHER_AI_TOKEN"),
    ),
    "xai": Provider("https://api.x.ai/v1", ("XAI_API_BASE",)),
}
# litellm ignores our client on these routes, and its own would follow a redirect with their credentials.
UNSAFE_ROUTES = {"anthropic_text": "anthropic", "sagemaker": "sagemaker_chat"}


@dataclass(frozen=True)
class Route:
    """Where and how a request in one API reaches a model."""

    url: httpx.URL
    headers: dict[str, str] = field(repr=False)
    model: str
    limit_field: str


def address_of(endpoint: Endpoint) -> str | None:
    """None for a provider that is not listed here, and empty if its address is not set."""
    if not (provider := PROVIDERS.get(provider_of(endpoint.info.model))):
        return None
    address = endpoint.api_base or _first_set(provider.address_variables) or provider.address
    return address.rstrip("/").removesuffix(provider.version) + provider.version


def is_makers_own(endpoint: Endpoint) -> bool:
    """Whether the provider's other models are to be had there. A server that only speaks its API has none."""
    provider = PROVIDERS.get(provider_of(endpoint.info.model))
    has_usual_address = address_of(endpoint) == provider.address if provider else not endpoint.api_base
    return has_usual_address or bool(table_entry(endpoint.info.model))


def routes_to(endpoint: Endpoint) -> dict[ApiName, Route]:
    """By the APIs that the model speaks. Empty if every request must be translated."""
    if not (address := address_of(endpoint)):
        return {}
    name, _, model = endpoint.info.model.partition("/")
    routes = {}
    for api in _apis_of(endpoint):
        path = "/v1/messages" if api == "messages" else APIS[api].path
        try:
            url = httpx.URL(address.removesuffix(path) + path)
        except httpx.InvalidURL as error:
            raise InputError(f"The address of {endpoint.info.name} cannot be read: {error}") from None
        # OpenAI's reasoning models reject the older name, which is all that its imitators know.
        is_openais_chat = (name, api) == ("openai", "chat") and is_makers_own(endpoint)
        limit_field = "max_completion_tokens" if is_openais_chat else APIS[api].limit_field
        routes[api] = Route(url, _headers(name, endpoint), model.removeprefix("responses/"), limit_field)
    return routes


def detour_to(endpoint: Endpoint) -> dict[str, str]:
    """The arguments for litellm that reach a model by another of its provider's routes.

    Empty unless litellm would ignore our client on the model's own route.
    """
    provider, _, model = endpoint.info.model.partition("/")
    if provider in UNSAFE_ROUTES:
        return {"model": f"{UNSAFE_ROUTES[provider]}/{model}"}
    if provider in ("cohere", "cohere_chat"):
        given = endpoint.api_base or _first_set(("COHERE_API_BASE",)) or "https://api.cohere.ai/v2/chat"
        address = re.sub(r"/v[12]/chat/?$", "/compatibility/v1", given)
        model, key = re.sub(r"^v[12]/", "", model), _first_set(("COHERE_API_KEY", "CO_API_KEY"))
    elif provider == "cloudflare":
        account = _first_set(("CLOUDFLARE_ACCOUNT_ID",))
        given = endpoint.api_base or _first_set(("CLOUDFLARE_API_BASE",))
        if not (given or account):
            raise InputError(f"{endpoint.info.model} needs your account's id. Set CLOUDFLARE_ACCOUNT_ID.")
        usual = f"https://api.cloudflare.com/client/v4/accounts/{account}/ai/v1"
        address, key = re.sub(r"/ai/run/?$", "/ai/v1", given or usual), _first_set(("CLOUDFLARE_API_KEY",))
    else:
        return {}
    return {"model": f"openai/{model}", "api_base": address, "api_key": endpoint.key or key or NO_KEY}


def gemini_embedding_request(endpoint: Endpoint, text: str) -> httpx.Request:
    """Written here, because litellm would send it with a client of its own."""
    usual = "https://generativelanguage.googleapis.com/v1beta"
    address = endpoint.api_base or _first_set(("GEMINI_API_BASE",)) or usual
    key = endpoint.key or _first_set(("GOOGLE_API_KEY",))
    model = f"models/{endpoint.info.model.partition('/')[2]}"
    asked = {"model": model, "content": {"parts": [{"text": text}]}, "taskType": "RETRIEVAL_DOCUMENT"}
    return httpx.Request(
        "POST",
        f"{address.rstrip('/')}/{model}:batchEmbedContents",
        headers={"content-type": "application/json", "x-goog-api-key": key},
        content=json.dumps({"requests": [asked]}),
    )


def _apis_of(endpoint: Endpoint) -> tuple[ApiName, ...]:
    model = endpoint.info.model
    if provider_of(model) != "openai":
        return ("messages",) if provider_of(model) == "anthropic" else ("chat",)
    if model.startswith("openai/responses/") or table_entry(model).get("mode") == "responses":
        return ("responses",)
    # Servers that only imitate OpenAI seldom speak all of Responses.
    return ("chat", "responses") if is_makers_own(endpoint) else ("chat",)


def _headers(name: str, endpoint: Endpoint) -> dict[str, str]:
    key = endpoint.key or _first_set(PROVIDERS[name].key_variables)
    if name == "anthropic":
        token = _first_set(("ANTHROPIC_AUTH_TOKEN",))
        headers = {"anthropic-version": "2023-06-01", "x-api-key": key}
        headers["authorization"] = "" if key else f"Bearer {token}"
    else:
        headers = {"authorization": key and f"Bearer {key}"}
    if name == "openai":
        headers["openai-organization"] = _first_set(("OPENAI_ORGANIZATION",))
    return {"content-type": "application/json"} | {name: value for name, value in headers.items() if value}


def _first_set(variables: tuple[str, ...]) -> str:
    return next(filter(None, (os.environ.get(name, "").strip() for name in variables)), "")
