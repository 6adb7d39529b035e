"""The simulated model and its embedder. Each answer is a function of the request alone."""

import math
import re
import zlib
from collections.abc import Mapping
from pathlib import Path

from rsitax_tui.backbones.protocol import Completion, Embedding, ProviderError, Request
from rsitax_tui.backbones.simulated.cast import play
from rsitax_tui.backbones.simulated.repertoire import Repertoire
from rsitax_tui.backbones.simulated.scene import Scene
from rsitax_tui.backbones.tokens import count_messages, count_text, truncate
from rsitax_tui.core.chat import BackboneInfo, Usage, text_of
from rsitax_tui.core.spec import SIMULATED, ToolProtocol

_DIMENSIONS = 512
# Shorter words are mostly grammar.
_WORD = re.compile(r"[^\W\d_]{3,}")


class SimulatedBackbone:
    def __init__(self, scripts: Mapping[str, Path | None], tool_protocol: ToolProtocol = "auto") -> None:
        """`scripts` has each task's simulation.toml. Raises InputError if one is missing or wrong."""
        self.info = BackboneInfo(
            name=SIMULATED,
            model=SIMULATED,
            simulated=True,
            native_tools=tool_protocol != "text",
            compact=tool_protocol == "compact",
        )
        self._repertoire = Repertoire(scripts)

    async def complete(self, request: Request) -> Completion:
        input_tokens = count_messages(request.messages, request.tools)
        if input_tokens > self.info.context_tokens:
            raise ProviderError("context_overflow", "The request does not fit the simulated model's context.")
        message = play(Scene(request, self._repertoire)).message(request)
        finish_reason = "tool_calls" if "tool_calls" in message else "stop"
        allowance = request.max_output_tokens or self.info.output_tokens
        if count_messages([message]) > allowance:
            room = max(allowance - count_messages([{}]), 0)
            message, finish_reason = (
                {"role": "assistant", "content": truncate(text_of(message), room)},
                "length",
            )
        return Completion(message, finish_reason, Usage(input=input_tokens, output=count_messages([message])))


class SimulatedEmbedder:
    """Hashes a text's words, so that texts with words in common lie close."""

    def __init__(self) -> None:
        self.info = BackboneInfo(name=SIMULATED, model=f"{SIMULATED}-embedding", simulated=True)

    async def embed(self, text: str) -> Embedding:
        places = {
            zlib.crc32(word.encode(errors="replace")) % _DIMENSIONS for word in _WORD.findall(text.lower())
        }
        weight = round(1 / math.sqrt(len(places) or 1), 6)
        vector = [weight if place in places else 0.0 for place in range(_DIMENSIONS)]
        return Embedding(vector, Usage(input=count_text(text)))
