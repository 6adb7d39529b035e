"""The choices with which the launcher opens: those last started, or else the demo's."""

import contextlib
import os
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import data_folder, exists_for_a_chain, typed_path
from rsitax_tui.core.options import CAPS
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.core.userfiles import read_text, validated
from rsitax_tui.engine.jobs import Start, demo_job
from rsitax_tui.engine.setup.races import listed_states
from rsitax_tui.methods.registry import BUILT_IN
from rsitax_tui.streams.listing import bundled_names
from rsitax_tui.ui.launcher.catalog import Catalog
from rsitax_tui.ui.launcher.draft import OPTIONS, Draft, changed_options

# Whatever spends money, or opens this machine to a task, is chosen anew. A name belongs to one race.
_FORGOTTEN = (*CAPS, "update_backbone", "embedding_model", "ray_address", "allow_env", "sandbox", "name")


def _path() -> Path:
    return data_folder() / "last-choices.json"


def remember(draft: Draft) -> None:
    """Paths are stored whole, since the app may next be opened in another folder."""
    options = dict(draft.options)
    if "state" in options:
        options["state"] = ",".join(map(_whole, listed_states([options["state"]])))
    stream = draft.stream if draft.stream in bundled_names() else _whole(draft.stream)
    # The run matters more than the memory of it.
    with contextlib.suppress(OSError, ValueError):
        _path().parent.mkdir(parents=True, exist_ok=True)
        _path().write_bytes(TypeAdapter(Draft).dump_json(replace(draft, stream=stream, options=options)))


def _whole(path: str) -> str:
    return os.path.abspath(typed_path(path))  # noqa: PTH100  A link keeps its own name.


def demo_draft() -> Draft:
    specs = [order.spec for order in demo_job().runs if isinstance(order, Start)]
    return Draft(specs[0].stream, specs[0].backbone, [spec.method for spec in specs])


def last_draft(catalog: Catalog) -> Draft | None:
    """Adds what it names to the catalog. A choice that no longer exists gives way to the demo's."""
    try:
        text = read_text(_path())
        last = TypeAdapter(Draft).validate_json(text)
    except (InputError, ValidationError):
        return None
    draft = demo_draft()
    with contextlib.suppress(InputError):
        draft.stream = catalog.add_stream(last.stream)
    with contextlib.suppress(InputError, OSError):
        draft.agent = last.agent if last.agent in catalog.agents else catalog.add_agent(last.agent)
    with contextlib.suppress(InputError):
        validated(RunSpec, {"api_base": last.address}, _path())
        draft.backbone = catalog.add_backbone(last.backbone, last.address)
        draft.addresses = {draft.backbone: last.address} if last.address else {}
    with contextlib.suppress(InputError):
        kept = {name: value for name, value in last.options.items() if name in OPTIONS}
        draft.options = changed_options({name: kept[name] for name in kept if name not in _FORGOTTEN})
    # Reading a method of the user's own runs its file, which opening the app must not do.
    draft.methods = [name for name in BUILT_IN if name in last.methods] or draft.methods
    for name in draft.methods:
        known = catalog.defaults(name, relief=False)
        given = {key: value for key, value in last.parameters.get(name, {}).items() if key in known}
        with contextlib.suppress(InputError):
            draft.parameters[name] = catalog.changed_parameters(name, given, relief="relief" in draft.options)
    states = listed_states([draft.options.get("state", "")])
    if not all(exists_for_a_chain(Path(state)) for state in states):
        draft.options.pop("state", None)
    return draft
