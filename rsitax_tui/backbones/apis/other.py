"""Any other API that litellm speaks, such as Bedrock's. Its replies arrive whole."""

from collections.abc import Sequence
from functools import reduce
from operator import or_

from rsitax_tui.backbones.apis.base import Format
from rsitax_tui.backbones.apis.usage import UsageFields
from rsitax_tui.backbones.protocol import Json

_BEDROCK = UsageFields(
    fresh_input=("usage.inputTokens",),
    output=("usage.outputTokens",),
    total=("usage.totalTokens",),
    cached=("usage.cacheReadInputTokens",),
    cache_written=("usage.cacheWriteInputTokens",),
)


class Other(Format):
    path = ""

    def __init__(self, hosted: Sequence[Format]) -> None:
        """Clouds serve the `hosted` formats at addresses of their own."""
        self._hosted = hosted
        self.usage_fields = reduce(or_, (each.usage_fields for each in hosted), _BEDROCK)

    def reason_in(self, reply: Json) -> object:
        reasons = (each.reason_in(reply) for each in self._hosted)
        return reply.get("stopReason") or reply.get("finish_reason") or next(filter(None, reasons), None)
