"""A chat model and an embedding model behind litellm. Opening either blocks while litellm is imported."""

import pickle
from typing import Any

from rsitax_tui.backbones.endpoints import Endpoint, table_entry
from rsitax_tui.backbones.protocol import Completion, Embedding, Request
from rsitax_tui.backbones.providers import provider_of
from rsitax_tui.backbones.real.attempt import attempt, provider_error
from rsitax_tui.backbones.real.library import load_litellm
from rsitax_tui.backbones.real.usage import reported_usage
from rsitax_tui.backbones.tokens import truncate
from rsitax_tui.core.chat import BackboneInfo, Message
from rsitax_tui.core.errors import InputError, suggestion
from rsitax_tui.core.text import one_line

_EMBEDDING_OPTIONS = {"gemini": {"task_type": "RETRIEVAL_DOCUMENT"}, "openai": {"encoding_format": "float"}}
_NOT_SENT_BACK = {"annotations", "audio", "images"}


class _RealModel:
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

    async def complete(self, request: Request) -> Completion:
        # litellm edits what it is given, and the caller's messages must stay as they were recorded.
        messages, tools = pickle.loads(pickle.dumps((list(request.messages), list(request.tools))))
        options = self._options | {"messages": messages} | ({"tools": tools} if tools else {})
        limit = min(request.max_output_tokens or self.info.output_tokens, self.info.output_tokens)
        if self._endpoint.limits_known or limit < self.info.output_tokens:
            options["max_tokens"] = limit
        if request.temperature is not None and self._takes_temperature:
            options["temperature"] = request.temperature
        if request.stop and self._takes_stop:
            options["stop"] = list(request.stop)
        body, parsed = await attempt(self._endpoint, self._litellm.acompletion, options)
        usage = reported_usage(body)
        if parsed is None and usage is None:
            raise provider_error(self._endpoint, "lost", "it held neither a message nor usage")
        if parsed is None or not parsed.choices:
            return Completion({"role": "assistant", "content": ""}, _reason_for_no_choice(body), usage)
        return Completion(*_message_and_reason(parsed.choices[0]), usage)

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
        body, parsed = await attempt(self._endpoint, self._litellm.aembedding, options)
        try:
            vector = [float(number) for number in parsed.data[0]["embedding"]]
        except (AttributeError, LookupError, TypeError, ValueError):
            raise provider_error(self._endpoint, "lost", "it held no vector") from None
        return Embedding(vector, reported_usage(body, has_output=False))


def _message_and_reason(choice: Any) -> tuple[Message, str]:
    message = choice.message.model_dump(exclude_none=True, exclude=_NOT_SENT_BACK, warnings=False)
    extras = {name: value for name, value in message.pop("provider_specific_fields", {}).items() if value}
    refusal = extras.pop("refusal", None) or message.pop("refusal", None)
    message |= {"role": "assistant"} | ({"provider_specific_fields": extras} if extras else {})
    message.setdefault("content", refusal or (None if message.get("tool_calls") else ""))
    return message, "content_filter" if refusal else str(choice.finish_reason or "stop")


def _reason_for_no_choice(body: dict[str, Any]) -> str:
    details = str(body.get("incomplete_details"))
    return "length" if "max_output_tokens" in details else "content_filter" if "filter" in details else "stop"
