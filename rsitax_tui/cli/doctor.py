"""`doctor`. Without `--backbone`, nothing here calls a model or leaves this machine's own services."""

import argparse
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path

from rsitax_tui.agent.outside.catalog import list_agents
from rsitax_tui.backbones import ollama
from rsitax_tui.backbones.catalog import list_backbones, local_models
from rsitax_tui.cli.messages import Check, print_checks
from rsitax_tui.cli.model_checkup import model_checks
from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.core.folders import cache_folder, data_folder, settings_path
from rsitax_tui.core.method_names import BUILT_IN
from rsitax_tui.core.settings import Settings, load_settings
from rsitax_tui.methods.registry import find_method
from rsitax_tui.sandboxes.providers import check_bubblewrap, check_docker

_LOW_DISK_BYTES = 10**9
_SMALLEST_TERMINAL = (80, 24)


def doctor(args: argparse.Namespace) -> int:
    if args.api_base and args.backbone is None:
        raise InputError("--api-base needs --backbone, which names the model to test there.")
    return print_checks(_checks() if args.backbone is None else model_checks(args.backbone, args.api_base))


def _checks() -> Iterator[Check]:
    settings = Settings()
    try:
        settings = load_settings()
        state = "" if settings_path().exists() else " (not there, so the defaults hold)"
        yield Check("settings", True, f"{settings_path()}{state}")
    except InputError as error:
        yield Check("settings", False, str(error), essential=True)
    yield _disk("disk for runs", data_folder())
    yield _disk("disk for downloads", cache_folder())
    yield _tried("Docker", check_docker)
    yield _tried("bubblewrap", check_bubblewrap)
    git = shutil.which("git")
    yield Check("git", bool(git), git or "Install git: some tasks, `streams fetch` and `from-git` need it.")
    for backbone in list_backbones(settings):
        if not backbone.simulated:
            ready = "It has what it needs; no call was made to test that."
            yield Check(
                backbone.name, backbone.ready, ready if backbone.ready else f"For its key, {backbone.needs}."
            )
    yield _local_models()
    for agent in list_agents():
        found = f"{agent.found}. It needs an API key or a local model, and cannot use a subscription."
        yield Check(agent.name, not agent.problem, agent.problem or found)
    yield _extra("Ray", "ray", "--ray-address")
    for method in map(find_method, BUILT_IN):
        if extra := method.cls.needs_extra:
            yield _extra(extra, extra, f"--method {method.name}")
    yield _terminal()


def _extra(subject: str, package: str, needed_for: str) -> Check:
    if find_spec(package):
        return Check(subject, True, "installed")
    return Check(subject, False, f"Only for {needed_for}: install the `{package}` extra.")


def _tried(subject: str, check: Callable[[], str]) -> Check:
    try:
        return Check(subject, True, check())
    except (InputError, Outage) as error:
        return Check(subject, False, str(error))


def _disk(subject: str, folder: Path) -> Check:
    existing = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    if not (existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)):
        return Check(
            subject, False, f"{existing} cannot be written. Set RSITAX_HOME to a folder that can.", True
        )
    free = shutil.disk_usage(existing).free
    finding = f"{free / 1e9:,.1f} GB free at {folder}"
    if free < _LOW_DISK_BYTES:
        return Check(subject, False, f"Only {finding}. Free some space, or move RSITAX_HOME.")
    return Check(subject, True, finding)


def _local_models() -> Check:
    names = ", ".join(model.name for model in local_models())
    fix = f"No Ollama with a model at {ollama.address()}. Start one and pull a model, or set OLLAMA_API_BASE."
    return Check("local models", bool(names), names or fix)


def _terminal() -> Check:
    if not sys.stdout.isatty() or os.environ.get("TERM", "dumb") == "dumb":
        return Check("terminal", False, "This is no interactive terminal, so use --headless and `report`.")
    size = shutil.get_terminal_size()
    found = f"{size.columns}x{size.lines}, {os.environ['TERM']}, {sys.stdout.encoding}"
    if size.columns < _SMALLEST_TERMINAL[0] or size.lines < _SMALLEST_TERMINAL[1]:
        return Check("terminal", False, f"{found}. Make it at least 80x24 to see every pane.")
    if sys.stdout.encoding.lower() != "utf-8":
        return Check(
            "terminal", False, f"{found}. Use a UTF-8 locale, or set `ascii = true` in the settings."
        )
    return Check("terminal", True, found)
