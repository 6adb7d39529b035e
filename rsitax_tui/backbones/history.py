"""The rules on ids, order and pairing of tool calls, which a translated conversation keeps in any API."""

import hashlib
import json
import re
from collections.abc import Container, Sequence
from itertools import count

from rsitax_tui.backbones.protocol import Json, objects_in
from rsitax_tui.core.chat import Message, text_of, tool_calls_of

# Messages takes only these characters, and Chat Completions only this many.
PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
PROVIDERS_ID = "provider_id"
"""The key of a call's id as its provider wrote it, where the agent had to be given another."""
NO_RESULT = "This call got no result."
_RESULT_WITHOUT_CALL = "The result of an earlier tool call:\n"


def new_id(taken: Container[str], *facts: object) -> str:
    """An id that follows from the facts. Nine letters and digits are all that Mistral's models take."""
    seeds = ((*facts, attempt) if attempt else facts for attempt in count())
    ids = (hashlib.sha256(ascii(seed).encode()).hexdigest()[:9] for seed in seeds)
    return next(made for made in ids if made not in taken)


def ids_in(messages: Sequence[Message]) -> set[str]:
    return {str(call.get("id")) for message in messages for call in objects_in(message.get("tool_calls"))}


def well_formed(messages: Sequence[Message], id_form: re.Pattern[str] = PORTABLE_ID) -> list[Message]:
    """The history as the strictest API wants it, whatever the agent's own API let it get away with.

    Each call has an id of its own and an object for its arguments. Its one result follows at once, in the
    order of the calls. No reply is empty. Ids depend only on what came before, so caches keep working.
    """
    tidy: list[Message] = []
    taken: set[str] = set()
    awaited: dict[str, list[Message]] = {}
    for message in messages:
        if message["role"] == "tool":
            if results := awaited.get(message["tool_call_id"]):
                results.pop(0)["content"] = message["content"]
            else:
                tidy.append({"role": "user", "content": _RESULT_WITHOUT_CALL + text_of(message)})
        elif calls := objects_in(message.get("tool_calls")):
            sent = [_call_to_send(call, id_form, taken) for call in calls]
            results = [{"role": "tool", "tool_call_id": call["id"], "content": NO_RESULT} for call in sent]
            tidy += [message | {"tool_calls": sent}, *results]
            awaited |= {call["id"]: [] for call in calls}
            for call, result in zip(calls, results, strict=True):
                awaited[call["id"]].append(result)
        elif message["role"] != "assistant" or text_of(message).strip():
            tidy.append(message)
    return tidy


def _call_to_send(call: Json, id_form: re.Pattern[str], taken: set[str]) -> Json:
    sent = dict(call)
    # A provider takes back any id that it wrote, and some hide a signature in it.
    own = sent.pop(PROVIDERS_ID, None)
    if own and own not in taken:
        sent["id"] = own
    elif sent["id"] in taken or not id_form.fullmatch(sent["id"]):
        sent["id"] = new_id(taken, sent["id"])
    taken.add(sent["id"])
    (read,) = tool_calls_of({"tool_calls": [call]})
    arguments = read.raw_arguments
    if read.arguments is None:
        arguments = json.dumps({"unreadable": arguments})
    return sent | {"function": call["function"] | {"arguments": arguments}}
