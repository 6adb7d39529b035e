"""Keeps a task that has no network from reaching one through its provider."""

import re
from typing import Any

from rsitax_tui.backbones.apis.base import Api, left_out, short_name
from rsitax_tui.backbones.protocol import Json, at, objects_in

_LINK_PATHS = ("image_url", "image_url.url", "source.url", "file_url", "file.file_data", "video_url.url")
_LINK_KEYS = {path.partition(".")[0] for path in _LINK_PATHS}
_LINK = re.compile(r"\s*https?:", re.IGNORECASE)
_SEARCHING_MODELS = re.compile(
    r":online$|perplexity/sonar|groq/compound|openai/(gpt|o\d).*(-search|-research)"
)


def always_searches(model: str) -> bool:
    """Whether a model has a web search that no request can switch off."""
    return bool(_SEARCHING_MODELS.search(model.lower()))


def kept_offline(api: Api, body: Json) -> tuple[Json, set[str]]:
    """A request without all that the provider would run or fetch for it, and the names of that.

    Only tools that are known to stay with the agent are kept, so one that a provider adds later is safe too.
    """
    removed = {name for name in api.reaching_fields if body.get(name) is not None}

    def pruned(item: Any) -> Any:
        if not isinstance(item, dict):
            return item
        if _is_link(item):
            removed.add(f"linked {short_name(item['type'])}")
            return left_out(item) | {"type": api.text_part}
        # Tools may also be listed within the history, or within a group of tools.
        if tools := objects_in(item.get("tools")):
            removed.update(short_name(tool.get("type")) for tool in tools if not api.agent_runs(tool))
            item = item | {"tools": list(filter(api.agent_runs, tools))}
        inner = (api.history_field, "tools", "content", "output")
        return item | {key: list(map(pruned, item[key])) for key in inner if isinstance(item.get(key), list)}

    kept = pruned({name: value for name, value in body.items() if name not in removed})
    if not removed:
        return body, removed
    if kept.get("tools") != body.get("tools"):
        if not _choice_can_be_met(kept):
            kept.pop("tool_choice", None)
        if not kept["tools"]:
            del kept["tools"]
    return kept, removed


def _is_link(part: Json) -> bool:
    if "type" not in part or _LINK_KEYS.isdisjoint(part):
        return False
    addresses = (at(part, path) for path in _LINK_PATHS)
    return any(isinstance(url, str) and _LINK.match(url) for url in addresses)


def _choice_can_be_met(body: Json) -> bool:
    tools, choice = body["tools"], body.get("tool_choice")
    if not isinstance(choice, dict) or choice.get("type") in ("auto", "any", "none"):
        return bool(tools)
    names = [at(each, "function.name") or each.get("name") or each.get("type") for each in (choice, *tools)]
    return names[0] in names[1:]
