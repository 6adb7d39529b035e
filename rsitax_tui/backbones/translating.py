"""Gives litellm a request as chat messages and options, from which it writes the provider's own."""

import copy
from dataclasses import replace

from rsitax_tui.backbones.apis import APIS
from rsitax_tui.backbones.catalog import provider_of
from rsitax_tui.backbones.endpoints import Endpoint, table_entry
from rsitax_tui.backbones.history import well_formed
from rsitax_tui.backbones.litellm_setup import client_argument, load_litellm
from rsitax_tui.backbones.protocol import Json, Request
from rsitax_tui.backbones.quirks import Quirks, cache_key
from rsitax_tui.backbones.routes import detour_to
from rsitax_tui.backbones.text_calls import with_tools_as_text
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.text import one_line


class Translating:
    def __init__(self, endpoint: Endpoint) -> None:
        """Raises InputError if the model does not take one of its preset's settings."""
        self._endpoint = endpoint
        info = endpoint.info
        self._provider = provider_of(info.model)
        self._options = info.sampling | self._route_options() | client_argument(endpoint)
        try:
            self.sampling = self._in_providers_form(info.sampling)
        except Exception as error:
            objection = one_line(str(error)).removeprefix("litellm.").partition(" To drop")[0][:400]
            raise InputError(
                f"The preset '{info.name}' has a setting that {info.model} does not take. "
                f"Remove it in settings.toml. {objection}"
            ) from None
        # Most models reject a temperature while they reason, and litellm does not know of them all.
        reasons_only = "reasoning_effort" in info.sampling and "temperature" not in info.sampling
        self._takes_temperature = not reasons_only and self._takes(info.sampling | {"temperature": 0})
        self._takes_stop = self._takes({"stop": ["."]})

    def options_for(self, request: Request, quirks: Quirks) -> tuple[Json, set[str]]:
        """The arguments for litellm, and the names of what the request asked for that they leave out."""
        info, lost = self._endpoint.info, set[str]()
        if original := request.original:
            request = replace(request, messages=well_formed(request.messages, quirks.id_form))
            lost = APIS[original.api].lost_in_translation(original.body)
        if request.tools_as_text:
            request = replace(request, messages=with_tools_as_text(request.messages, request.tools), tools=())
        options = self._options | {"messages": quirks.messages_for(request)}
        if request.tools:
            options["tools"] = copy.deepcopy(list(request.tools))
        limit = min(request.max_output_tokens or info.output_tokens, info.output_tokens)
        if self._endpoint.limits_known or limit < info.output_tokens:
            options["max_tokens"] = limit
        if request.temperature is not None:
            if self._takes_temperature and quirks.send_temperature:
                options["temperature"] = request.temperature
            else:
                lost.add("temperature")
        if request.stop:
            if self._takes_stop:
                options["stop"] = list(request.stop)
            else:
                lost.add("stop")
        if quirks.needs_cache_key:
            options["extra_body"] = {"prompt_cache_key": cache_key(request)}
        return options, lost

    def _route_options(self) -> Json:
        info = self._endpoint.info
        if detour := detour_to(self._endpoint):
            return detour | {"allowed_openai_params": ["reasoning_effort"]}
        if self._provider == "ollama_chat":
            # By default Ollama cuts a long prompt, and says nothing.
            return {"num_ctx": info.context_tokens, "extra_body": {"truncate": False}}
        if info.model.startswith("openai/responses/"):
            # Nothing is kept at the provider, so the reasoning travels with the history.
            return {"store": False, "extra_body": {"include": ["reasoning.encrypted_content"]}}
        if self._provider == "openai" and not table_entry(info.model):
            return {"allowed_openai_params": ["reasoning_effort"]}
        return {}

    def _takes(self, sampling: Json) -> bool:
        try:
            self._in_providers_form(sampling)
        except Exception:
            return False
        return True

    def _in_providers_form(self, sampling: Json) -> Json:
        """Raises one of litellm's errors if it would not send these settings."""
        if not sampling or not self._provider:
            return {}
        return dict(
            load_litellm().get_optional_params(
                model=self._endpoint.info.model.partition("/")[2].removeprefix("responses/"),
                custom_llm_provider=self._provider,
                allowed_openai_params=self._options.get("allowed_openai_params"),
                **sampling,
            )
        )
