"""Fuzzes one parser; needs atheris: python -m tests.benchmarks.fuzz PARSER [SECONDS]"""

import json
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["rsitax_tui"]):
    from rsitax_tui.agent.kira import parse_text
    from rsitax_tui.agent.wire import Misbehaved, parse_line
    from rsitax_tui.core.text import printable
    from rsitax_tui.sandboxes.output import Markers
    from rsitax_tui.sandboxes.terminal.transcript import TerminalTranscript, uncoloured
    from rsitax_tui.streams.swe.testlogs import Status, read_statuses


def text_protocol(data):
    actions = parse_text(data.decode(errors="replace"))
    assert actions.commands or actions.image or actions.complete or actions.warnings
    assert all(isinstance(keys, str) and 0 <= duration <= 60 for keys, duration in actions.commands)


def terminal_output(data):
    markers, transcript = Markers(), TerminalTranscript({b"/tmp/box": b"/app"})
    for read in data.split(b"\xfe"):
        for part in markers.split(read):
            transcript.printed(part)
        text = uncoloured(transcript.take(lines_matched=len(read) % 2 == 0)[0])
        assert text == printable(text)


def harness_messages(data):
    try:
        asked = parse_line(data)
    except Misbehaved:
        return
    json.dumps(asked.model_dump(), ensure_ascii=False, allow_nan=False).encode()


def runner_logs(data):
    log = data.decode(errors="replace")
    if Status.PASSED in read_statuses(log).values():
        assert "P" in log


SEEDS = {
    text_protocol: [
        b"Look.\n```bash\nls -l\n```\n",
        b'{"analysis": "a", "commands": [{"keystrokes": "ls\\n", "duration": 1.5}], "task_complete": true}',
    ],
    terminal_output: [
        b"\x1b[1;31mred\x1b[0m\r\n\xe2\x82\xfe\xac 10%\r20%\x08\x1b[2K\x1b[9C\x1b]0;t\x07/tmp/box"
    ],
    harness_messages: [
        b'{"op": "complete", "keep": 0, "purpose": "agent", "tools": [], "add": [{"role": "user", '
        b'"content": [{"type": "text", "text": "a"}]}]}',
        b'{"op": "send", "keystrokes": "ls\\n", "duration": 1.5}',
        b'{"op": "end", "how": "completed", "detail": ""}',
    ],
    runner_logs: [b"a.py::t[x y] PASSED [ 10%]\nFAILED a.py::u - no\n    --- PASS: TestA/b (0.01s)\n"],
}


def main(name, seconds="180"):
    (parser,) = (parser for parser in SEEDS if parser.__name__ == name)
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS[parser]):
            Path(corpus, str(number)).write_bytes(seed)
        limits = [f"-max_total_time={seconds}", "-timeout=5", "-max_len=4096"]
        atheris.Setup([sys.argv[0], corpus, *limits], parser)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
