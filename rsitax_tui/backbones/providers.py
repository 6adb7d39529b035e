"""Model ids, and the keys of the providers whose set-up can be checked without a request."""

import os

from rsitax_tui.core.errors import InputError

OLLAMA_PROVIDERS = ("ollama", "ollama_chat")

_KEY_VARIABLES = {
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "cerebras": ("CEREBRAS_API_KEY",),
    "deepseek": ("DEEPSEEK_API_KEY",),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "groq": ("GROQ_API_KEY",),
    "mistral": ("MISTRAL_API_KEY",),
    "moonshot": ("MOONSHOT_API_KEY",),
    "openai": ("OPENAI_API_KEY",),
    "openrouter": ("OPENROUTER_API_KEY", "OR_API_KEY"),
    "xai": ("XAI_API_KEY",),
}
_NO_KEY = "none"


def provider_of(model: str) -> str:
    return model.partition("/")[0].lower() if "/" in model else ""


def key_variable(model: str) -> str | None:
    return _KEY_VARIABLES.get(provider_of(model), (None,))[0]


def missing_key(model: str, api_base: str | None) -> str | None:
    """The variable that has to be set first. An endpoint of the user's own may need no key."""
    return None if api_base or _key(model) else key_variable(model)


def key_to_send(model: str, api_base: str | None) -> str | None:
    """None leaves it to litellm to find one."""
    if variable := missing_key(model, api_base):
        raise InputError(f"{model} needs a key, and {variable} is not set. Run: export {variable}=...")
    if not (variable := key_variable(model)):
        return None
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds a character that no key has. Copy the key again.")
    # Clients refuse to send a request with no key at all.
    return key or (None if _key(model) else _NO_KEY)


def foreign_key(model: str) -> str | None:
    """The user's OpenAI key, if it is not this model's. litellm sends it to others that lack their own."""
    key = os.environ.get("OPENAI_API_KEY", "").strip()
    if not key or "openai" in provider_of(model):
        return None
    # A proxy's one key may stand in several variables.
    return key if sum(value.strip() == key for value in os.environ.values()) == 1 else None


def _key(model: str) -> bool:
    return any(os.environ.get(name, "").strip() for name in _KEY_VARIABLES.get(provider_of(model), ()))
