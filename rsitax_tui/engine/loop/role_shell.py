"""The shell commands of a method's roles. Each result is recorded, since a second try could differ."""

import json

from rsitax_tui.core.place import Place
from rsitax_tui.core.state import State
from rsitax_tui.core.text import one_line
from rsitax_tui.engine.recorder import StepRecorder
from rsitax_tui.journal.events import Noticed, ValueRecorded
from rsitax_tui.methods.interface import Files
from rsitax_tui.sandboxes.choosing import NoIsolation
from rsitax_tui.sandboxes.jail import run_in_jail

_NO_SHELL = "A role asked for a shell and got none, since that needs bubblewrap or Docker."


async def run_once(
    recorder: StepRecorder, key: str, place: Place, command: str, files: Files
) -> tuple[str, dict[str, str]]:
    if (recorded := recorder.history.values.pop(key, None)) is None:
        State(dict.fromkeys(files, ""))  # Refuses a path that leads out of the jail's folder.
        texts = {path: text if isinstance(text, str) else text() for path, text in files.items()}
        try:
            result = await run_in_jail(command, texts)
        except NoIsolation as error:
            causes = one_line(" ".join(error.causes))
            recorder.notice(Noticed(kind="departure", text=f"{_NO_SHELL} {causes}"), place)
            result = "Error: there is no shell on this machine. Do without one.", {}
        recorded = ValueRecorded(key=key, value=recorder.writer.put_json(result))
        recorder.append(recorded, place)
    # Read back even the first time, so that a resumed run cannot see anything different.
    output, changed = json.loads(recorder.journal.text(recorded.value))
    return output, changed
