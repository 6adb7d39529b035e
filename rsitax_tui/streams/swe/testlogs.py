"""Reads each test's status from the output of pytest and of `go test -v`."""

import re
from collections.abc import Collection, Iterator
from enum import IntEnum
from itertools import islice


class Status(IntEnum):
    """From best to worst."""

    PASSED = 0
    SKIPPED = 1
    FAILED = 2


_WORDS = {
    **dict.fromkeys(["PASSED", "PASS"], Status.PASSED),
    **dict.fromkeys(["SKIPPED", "XFAIL", "SKIP"], Status.SKIPPED),
    **dict.fromkeys(["FAILED", "ERROR", "XPASS", "FAIL"], Status.FAILED),
}
_PYTEST_WORD = "(PASSED|SKIPPED|XFAIL|FAILED|ERROR|XPASS)"
_GO_WORDS = ("PASS", "SKIP", "FAIL")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
# Output with no line end of its own leaves Go's marker in the middle of a line.
_GO = re.compile(rf"--- ({'|'.join(_GO_WORDS)}): (\S+) \([0-9.]+s\)")
_STATUS_FIRST = re.compile(rf"(?:\[gw\d+\] (?:\[[ \d%/]+\] )?)?{_PYTEST_WORD} (.+)")
_STATUS_LAST = re.compile(rf" {_PYTEST_WORD}(?= |$)")
_DESCRIPTION_END = re.compile(r"(?:\]|\)|SUBFAIL) ")
_MAX_DESCRIPTION_ENDS = 200
# In an id, pytest writes the escape character as four characters; what was published kept any part of that.
_COLOUR_IN_ID = re.compile(r"(?:\\x1b)?\[[0-9;]+m|\\x1b")


def read_statuses(log: str) -> dict[str, Status]:
    """A test that appears more than once gets its worst status."""
    statuses: dict[str, Status] = {}
    lines = _COLOUR.sub("", log).split("\n")
    for line in lines:
        for name, word in _results(line.strip()):
            statuses[name] = max(_WORDS[word], statuses.get(name, Status.PASSED))
    return statuses | {name: Status.FAILED for name in _with_failed_subtests(lines) if name in statuses}


def _with_failed_subtests(lines: list[str]) -> Iterator[str]:
    """pytest calls these tests passed. Each possible end of a subtest's description is tried."""
    in_subtest = False
    for line in lines:
        in_subtest = in_subtest or line.startswith("SUBFAIL") or " SUBFAIL" in line
        if in_subtest and "::" in line:
            for end in islice(_DESCRIPTION_END.finditer(line), _MAX_DESCRIPTION_ENDS):
                yield _without_message(line[end.end() :].strip())
            in_subtest = False


def _results(line: str) -> Iterator[tuple[str, str]]:
    if "::" in line:
        if first := _STATUS_FIRST.fullmatch(line):
            name = first[2] if first[1] == "PASSED" and line.endswith("]") else _without_message(first[2])
            if "::" in name:
                yield name, first[1]
                return
        elif last := _status_after_id(line):
            yield line[: last.start()], last[1]
            return
    marker = max(line.rfind(f"--- {word}: ") for word in _GO_WORDS)
    if go := _GO.match(line, max(marker, 0)):
        yield go[2], go[1]


def _without_message(text: str) -> str:
    """Parameters may hold the ` - ` that also leads a message."""
    name = text.partition(" - ")[0]
    if "[" not in name:
        return name
    end = text.find("] - ")
    return text if end < 0 else text[: end + 1]


def _status_after_id(line: str) -> re.Match[str] | None:
    """Parameters may hold a status word too, so the one that counts follows their closing bracket."""
    bracket = line.find("[", line.find("::"))
    for match in _STATUS_LAST.finditer(line, line.find("::")):
        if not 0 <= bracket < match.start() or line[match.start() - 1] == "]":
            return match
    return None


def may_be_damaged(published: str) -> bool:
    return "::" in published and "[" in published


def full_ids(published: str, known: Collection[str]) -> list[str]:
    """The tests meant by an id that was cut at a space in its parameters, or lost a colour sequence."""
    wanted = _COLOUR_IN_ID.sub("", published)
    function = published.partition("[")[0] + "["
    return [
        name
        for name in known
        if name.startswith(function) and f"{_COLOUR_IN_ID.sub('', name)} ".startswith(f"{wanted} ")
    ]
