"""Tells the user's own runs from those that came from elsewhere.

A run file names code to run and an address to send a key to, and anyone can write one. So a run that is
started or trusted here is signed, with a secret that never leaves the data folder.
"""

import contextlib
import hashlib
import hmac
import json
import os
import secrets
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rsitax_tui.backbones.catalog import find_preset, key_variable
from rsitax_tui.core.figures import dollars
from rsitax_tui.core.folders import data_folder, is_recording, runs_folder
from rsitax_tui.core.method_names import BUILT_IN
from rsitax_tui.core.options import CAPS
from rsitax_tui.core.settings import load_settings
from rsitax_tui.core.spec import KIRA, SIMULATED
from rsitax_tui.core.text import one_line
from rsitax_tui.engine.history import History
from rsitax_tui.engine.release import is_our_harness
from rsitax_tui.journal.events import RunForked, RunStarted, ValueRecorded
from rsitax_tui.streams.listing import bundled_names

_KEY = "signatures"
# What a signature covers. A change to this list would make every signed run a stranger.
_SIGNED_OPTIONS = (
    "method",
    "agent",
    "stream",
    "allow_env",
    "backbone",
    "update_backbone",
    "embedding_model",
    "api_base",
    "ray_address",
)
# A file system's clock is coarser than ours, and a large run takes a while to begin.
_CLOCK_ERROR_S, _CREATION_S = 0.05, 10


def is_own(history: History) -> bool:
    """Whether the user started the run, has trusted it since, or installed it with our code."""
    if is_recording(history.journal.path):
        return True
    if _KEY not in history.values:
        return _was_written_here(history)
    return _signature(history) in _signatures_of(history)


def needs_trust(history: History) -> bool:
    return not (_is_harmless(history) or is_own(history))


def signatures(history: History, *, trusted: bool) -> ValueRecorded | None:
    """What to add to a run that goes on, if anything. One that is not trusted gets an empty list."""
    signed = _signatures_of(history)
    own = _signature(history) if trusted else None
    if own and own not in signed:
        return ValueRecorded(key=_KEY, value=[*signed, own])
    return None if trusted or _KEY in history.values else ValueRecorded(key=_KEY, value=[])


def reach_of(history: History, order: Mapping[str, Any]) -> list[str]:
    """A line on each thing that the run would run or contact. `order` may give addresses and caps anew."""
    stored, started = history.spec, history.started
    given = {name: order[name] for name in (*CAPS, "api_base", "ray_address") if order.get(name)}
    spec = stored.model_copy(update=given)
    # A resume uses the sandbox that was found, and a new run like it the one that was asked for.
    is_on_host = "host" in (started.sandbox, stored.sandbox)
    sandbox = "host, which runs commands as you" if is_on_host else started.sandbox
    agent = stored.agent if _has_our_harness(history) else "a program that is stored in the run"
    lines = []
    for each in (spec, stored):
        lines += [_model_line(name, each.api_base) for name in _real_models(history)]
        if each.ray_address:
            lines.append(f"Ray cluster: {each.ray_address}")
    lines += [
        f"Method: {stored.method}" + ("" if stored.method in BUILT_IN else ", whose code runs as you"),
        f"Agent: {agent}",
        f"Tasks: {stored.stream}",
        f"Sandbox: {sandbox}",
    ]
    lines += [f"Check: {check}" for check in stored.check]
    if stored.state:
        lines.append(f"State: {stored.state}")
    if stored.allow_env:
        lines.append(f"Your variables that tasks get: {', '.join(stored.allow_env)}")
    budget = [dollars(spec.usd_cap)] if spec.usd_cap else []
    budget += [f"{spec.token_cap:,} tokens"] if spec.token_cap else []
    if _real_models(history) and spec.has_budget:
        lines.append(f"Budget: {' and '.join(budget) or 'none'}")
    return [one_line(line) for line in dict.fromkeys(lines)]


def _model_line(name: str, api_base: str | None) -> str:
    _, preset = find_preset(name, load_settings())
    address = api_base or preset.api_base or "its provider"
    return f"Model: {name}, which sends your {key_variable(preset.model) or 'key'} to {address}"


def _real_models(history: History) -> list[str]:
    """Models are opened by the names in the options, whatever else the file says of them."""
    spec = history.spec
    names = [spec.backbone, spec.update_backbone, spec.embedding_model]
    names += [model.name for model in history.started.models.values() if not model.simulated]
    return [name for name in names if name and name.strip().lower() not in (SIMULATED, "bm25", "none")]


def _is_harmless(history: History) -> bool:
    """A simulated run of what we ship. Any harness that it has edited runs in a jail."""
    spec = history.spec
    ours = (
        spec.method in BUILT_IN and spec.stream in bundled_names() and spec.agent == KIRA and not spec.check
    )
    return ours and _has_our_harness(history) and not (_real_models(history) or spec.ray_address)


def _has_our_harness(history: History) -> bool:
    stored = history.started.seed_harness
    return stored is None or is_our_harness(history.journal.text(stored))


def _signatures_of(history: History) -> list[object]:
    recorded = history.values.get(_KEY)
    return recorded.value if recorded and isinstance(recorded.value, list) else []


def _signature(history: History) -> str | None:
    """Covers what the run names, so that a copy which comes back edited is a stranger again."""
    started = history.started
    harness = history.journal.text(started.seed_harness) if started.seed_harness else ""
    named = [history.id, started.sandbox, harness, *(getattr(history.spec, name) for name in _SIGNED_OPTIONS)]
    named += history.spec.check
    secret = _secret()
    return hmac.new(secret, json.dumps(named).encode(), hashlib.sha256).hexdigest() if secret else None


def _secret() -> bytes | None:
    """Made on first use. None if the data folder cannot be written."""
    path = data_folder() / "signing-key"
    with contextlib.suppress(OSError):
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            # A link fails if another process came first, and never shows half a file.
            with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
                draft.write(secrets.token_bytes(32))
                draft.flush()
                os.link(draft.name, path)
    with contextlib.suppress(OSError):
        return path.read_bytes()
    return None


def _was_written_here(history: History) -> bool:
    """For a run with no signatures, as release 0.2.0 left them: the file is the original, and not a copy.

    An original was created as its run began. Where the system does not say when, only the library counts.
    """
    path = history.journal.path
    status, created = path.stat(), _created_at(path)
    if created is None:
        return path.parent == runs_folder().resolve()
    began = [at for _, at, event in history.journal.outline() if isinstance(event, RunStarted | RunForked)]
    latest = min(created + _CREATION_S, status.st_ctime + _CLOCK_ERROR_S)
    is_as_old = created - _CLOCK_ERROR_S <= began[-1] <= latest
    # On macOS an archive can set the time of creation, but nothing can set that of the last change.
    is_backdated = hasattr(status, "st_birthtime") and status.st_ctime - status.st_mtime > _CREATION_S
    return is_as_old and not is_backdated and status.st_uid == os.getuid()


def _created_at(path: Path) -> float | None:
    if created := getattr(path.stat(), "st_birthtime", None):
        return float(created)
    # Linux knows it too, but Python does not ask.
    with contextlib.suppress(OSError, ValueError):
        shown = subprocess.run(["stat", "--format=%.3W", path], capture_output=True, text=True).stdout
        return float(shown.replace(",", ".")) or None
    return None
