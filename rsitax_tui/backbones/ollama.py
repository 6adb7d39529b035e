"""What the user's Ollama says about its models."""

import json
import os
import re
from dataclasses import dataclass
from typing import Any

from rsitax_tui.core.errors import InputError

# Ollama reserves memory for the whole context, so a model's own maximum is often too much.
DEFAULT_CONTEXT_TOKENS = 32_768
SMALL_MODEL_PARAMETERS = 5_000_000_000
_LIST_TIMEOUT_S, _SHOW_TIMEOUT_S = 1.0, 20.0


@dataclass(frozen=True)
class LocalModel:
    context_tokens: int
    native_tools: bool
    small: bool


def address(api_base: str | None = None) -> str:
    url = (api_base or os.environ.get("OLLAMA_API_BASE", "")).strip() or "localhost:11434"
    return (url if "://" in url else f"http://{url}").rstrip("/").removesuffix("/v1").removesuffix("/api")


def model_names(api_base: str | None = None) -> list[str]:
    """Empty when Ollama does not answer."""
    try:
        models = _ask(f"{address(api_base)}/api/tags", None, _LIST_TIMEOUT_S)["models"]
        return sorted(str(model["name"]).removesuffix(":latest") for model in models)
    except (OSError, KeyError, TypeError):
        return []


def describe(name: str, api_base: str | None) -> LocalModel:
    url = address(api_base)
    try:
        shown = _ask(f"{url}/api/show", {"model": name}, _SHOW_TIMEOUT_S)
    except OSError as error:
        if getattr(error, "code", None) in (400, 404):
            present = f" It has: {', '.join(names)}." if (names := model_names(api_base)) else ""
            raise InputError(
                f"Ollama at {url} has no model '{name}'.{present} Run: ollama pull {name}"
            ) from None
        raise InputError(
            f"Ollama does not answer at {url} ({getattr(error, 'reason', error)}). "
            "Start it with `ollama serve`, or set OLLAMA_API_BASE to where it runs."
        ) from None
    chosen = re.search(r"^num_ctx\s+(\d+)", shown.get("parameters", ""), re.MULTILINE)
    facts = shown.get("model_info") or {}
    limits = [size for key, size in facts.items() if key.endswith(".context_length")]
    context = int(chosen[1]) if chosen else min([*limits, DEFAULT_CONTEXT_TOKENS])
    has_tools = "tools" in shown.get("capabilities", ["tools"])
    # A model that thinks first would be cut off by the compact agent's short replies.
    thinks = "thinking" in shown.get("capabilities", [])
    small = 0 < (facts.get("general.parameter_count") or 0) < SMALL_MODEL_PARAMETERS and not thinks
    return LocalModel(context, has_tools, small)


def _ask(url: str, body: object, timeout_s: float) -> dict[str, Any]:
    # Imported here, since the launcher's first frame does not need them.
    from http.client import HTTPException
    from urllib.request import Request, urlopen

    key = os.environ.get("OLLAMA_API_KEY", "").strip()
    try:
        request = Request(url, json.dumps(body).encode() if body else None)
        request.add_header("Content-Type", "application/json")
        if key:
            request.add_unredirected_header("Authorization", f"Bearer {key}")
        with urlopen(request, timeout=timeout_s) as reply:
            return dict(json.load(reply))
    except (HTTPException, ValueError, TypeError):
        raise OSError("the address or its reply is not Ollama's") from None
