"""Reads an outside agent's own memory back from its sandbox, for the method agent-memory."""

from rsitax_tui.agent.outside.description import HOME
from rsitax_tui.core.state import MAX_STATE_BYTES, State, as_text
from rsitax_tui.engine.loop.context import RunContext
from rsitax_tui.engine.loop.placing import FilePlacer
from rsitax_tui.engine.recorder import OpenStep
from rsitax_tui.journal.events import KeptMemory, Noticed
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.memory_writes import kept_memory, memory_key
from rsitax_tui.methods.interface import LeftMemory
from rsitax_tui.sandboxes.protocol import Sandbox

MAX_MEMORY_FILES = 1000

_TIMEOUT_S = 120
_LIST_FILES = """
list() {
    for f in "$1"/* "$1"/.[!.]*; do
        if [ -L "$f" ] || [ "${f##*/}" = .git ]; then continue; fi
        if [ -d "$f" ]; then list "$f"; elif [ -f "$f" ]; then printf '%s\\n' "$f"; fi
    done
}
cd -- "$FOLDER" 2>/dev/null || exit 0
list .
"""


async def keep_memory(context: RunContext, step: OpenStep, placer: FilePlacer) -> KeptMemory | None:
    """It is stored with the rollout's outcome, so a resumed run has either both or neither."""
    described, recorder = placer.given.places.memory, context.recorder
    if not (placer.given.keeps_memory and placer.workplace and described):
        return None
    folder = placer.workplace.path(described)
    try:
        state = await _read_folder(placer.sandbox, folder)
    except ValueError as error:
        text = f"What the agent wrote to its memory in task {step.started.position} was not kept: {error}"
        recorder.notice(Noticed(kind="warning", text=f"{text.rstrip('.')}."), step.place)
        state = State(placer.given.memory)
    path = described.removeprefix(f"{HOME}/")
    price = recorder.started.models["agent"].price
    return kept_memory(recorder.journal, step.id, recorder.writer.put_state(state), path, price)


def left_memory(journal: Journal, rollout_key: str, kept: KeptMemory | None) -> LeftMemory | None:
    if kept is None:
        return None
    mixed = len(kept.mixed_calls)
    return LeftMemory(journal.state(kept.state), len(kept.calls) + mixed, mixed, memory_key(rollout_key))


async def _read_folder(sandbox: Sandbox, folder: str) -> State:
    """Raises ValueError for a folder that no state can hold."""
    listing = await sandbox.run(_LIST_FILES, timeout_s=_TIMEOUT_S, user="root", env={"FOLDER": folder})
    paths = [line.removeprefix("./") for line in listing.output.split("\n") if line.startswith("./")]
    if listing.exit_code != 0:
        raise ValueError("its folder could not be listed")
    if len(paths) > MAX_MEMORY_FILES:
        raise ValueError(f"it has more than {MAX_MEMORY_FILES:,} files")
    files, room = {}, MAX_STATE_BYTES
    for path in paths:
        if (content := await sandbox.download(f"{folder}/{path}", room)) is not None:
            files[path], room = as_text(content), room - len(content)
    return State(files)
