"""`usage` as a user runs it: its formats, damaged logs, and what it must keep to itself."""

import csv
import json
import subprocess
import sys

import pytest

from rsitax_tui.cli import main
from rsitax_tui.core.errors import InputError
from rsitax_tui.usage.changes import diff_of
from rsitax_tui.usage.collecting import usual_places
from tests.support.logs import (
    MEMORY,
    claude_reply,
    claude_row,
    claude_skills,
    claude_use,
    codex_count,
    codex_start,
    pi_reply,
    pi_row,
    summary_of,
    write_log,
)

PRIVATE = "the vault opens at nine"
MODEL = "claude-sonnet-4-6"


@pytest.fixture
def log(tmp_path):
    edit = claude_use("Edit", file_path=f"{MEMORY}/tips.md", old_string="Old.", new_string=PRIVATE)
    caches = {"cache_read_input_tokens": 2000, "cache_creation_input_tokens": 400}
    return write_log(
        tmp_path / "logs/s.jsonl",
        claude_skills("=deploy"),
        claude_row("user", message={"content": PRIVATE}),
        claude_reply("a", {"type": "text", "text": PRIVATE}, model=MODEL, usage=caches),
        claude_reply("b", edit, sent=250, model=MODEL),
    )


def printed(capsys, *words):
    assert main(["usage", *map(str, words)]) == 0
    return capsys.readouterr().out


def test_json_has_counts_that_add_up_at_list_prices(log, capsys):
    found = json.loads(printed(capsys, log, "--format", "json"))
    assert (found["format"], found["sessions"], found["calls"], found["tax_rate"]) == (1, 1, 2, 0.1)
    assert found["usage"] == {"input": 1250, "cached": 2000, "cache_written": 400, "output": 200}
    assert found["tokens"] == {"task": 3500, "explore": 0, "write": 350, "tax": 350, "total": 3850}
    assert found["usd"] == pytest.approx((1250 * 3 + 2000 * 0.3 + 400 * 3.75 + 200 * 15) / 1e6)
    [skill] = found["skills"]
    assert (skill["opened"], skill["listing_tokens"], skill["write_tokens"]) == (
        0,
        found["carry_tokens"],
        None,
    )


def test_the_table_and_csv_show_no_false_zero(log, capsys):
    table = [line.split() for line in printed(capsys, log).splitlines()]
    assert ["Exploring", "not", "recorded", "—", "—"] in table
    assert [(row[1], row[3]) for row in table if row[:1] == ["Tax"]] == [("350", "10%")]
    rows = {row["kind"]: row for row in csv.DictReader(printed(capsys, log, "--format", "csv").splitlines())}
    assert (rows["total"]["total_tokens"], rows["total"]["explore_tokens"]) == ("3850", "")
    assert rows["skill"]["name"] == "'=deploy"


def test_csv_says_beside_its_rows_what_could_not_be_read(log, capsys):
    log.write_text(log.read_text() + "{")
    assert main(["usage", str(log), "--format", "csv"]) == 0
    assert "1 line could not be read" in capsys.readouterr().err


def test_a_model_with_no_price_is_not_free(log, capsys):
    write_log(log.with_name("other.jsonl"), claude_reply("c", model="unheard-of"))
    found = json.loads(printed(capsys, log.parent, "--format", "json"))
    assert (found["usd"], found["unpriced_models"]) == (None, ["unheard-of"])
    assert "≥$" in printed(capsys, log.parent)


def test_no_text_is_printed_or_stored_and_a_diff_comes_from_the_log(log, home, capsys):
    before = log.read_bytes()
    assert not any(PRIVATE in printed(capsys, log, "--format", form) for form in ("table", "json", "csv"))
    found = summary_of(log)
    assert PRIVATE not in repr(found)
    assert (list(home.iterdir()), list(log.parent.iterdir()), log.read_bytes()) == ([], [log], before)
    assert PRIVATE in diff_of(*found.writes)[0].lines[-1].text
    log.unlink()
    with pytest.raises(InputError, match="no longer holds"):
        diff_of(*found.writes)


def test_damage_is_counted_and_costs_only_the_damaged_rows(tmp_path):
    def line(row):
        return json.dumps(row).encode()

    lines = [
        b"\xef\xbb\xbf" + line(claude_reply("marked", sent=1000.0)),
        line(claude_reply("cut", {"type": "text", "text": "\ud83d"})),
        line(claude_reply("joined")) + line(claude_reply("to this")),
        line({"type": "from-the-future", "message": 7}),
        b"",
        b"\xff\x00 not JSON",
        line(claude_reply("wrong", sent="many")),
        line(claude_reply("negative", sent=-5)),
        line(claude_reply("undated", timestamp="0001-01-01T00:00:00Z")),
        line(claude_reply("still being written"))[:50],
    ]
    (tmp_path / "s.jsonl").write_bytes(b"\r\n".join(lines))
    (tmp_path / "r.jsonl.zst").write_bytes(b"not packed")
    (tmp_path / "state.db").write_bytes(b"SQLite format 3\0 and no more")
    (tmp_path / "loop").symlink_to(tmp_path)
    found = summary_of(tmp_path)
    assert (found.split.total.calls, found.unreadable_lines, len(found.unreadable_files)) == (5, 4, 2)


@pytest.mark.parametrize(
    ("variable", "folder", "rows"),
    [
        ("CLAUDE_CONFIG_DIR", "projects/-shop", [claude_reply("a")]),
        ("CODEX_HOME", "archived_sessions", [*codex_start("t"), codex_count(1000)]),
        ("PI_CODING_AGENT_DIR", "sessions/--shop--", [pi_row("s", "session"), pi_reply("a")]),
    ],
)
def test_the_usual_places_follow_each_agents_variable(tmp_path, variable, folder, rows):
    write_log(tmp_path / "moved" / folder / "s.jsonl", *rows)
    program = (
        "import sys\nfrom rsitax_tui.cli import main\nmain(['usage', '--format', 'json'])\n"
        "assert not {'litellm', 'textual'} & set(sys.modules)"
    )
    environment = {"HOME": str(tmp_path), variable: str(tmp_path / "moved"), "PYTHONPATH": ":".join(sys.path)}
    output = subprocess.check_output([sys.executable, "-c", program], env=environment)
    assert json.loads(output)["tokens"]["total"] == 1100


def test_no_test_can_reach_a_developers_own_logs(home):
    assert {place.is_relative_to(home) for place in usual_places()} == {True}


def test_several_processes_give_the_figures_of_one(tmp_path):
    for number in range(6):
        rows = claude_skills("lint"), claude_reply("shared", output=number), claude_reply(f"own {number}")
        write_log(tmp_path / f"{number}.jsonl", *rows)
    program = (
        "import sys\nfrom rsitax_tui.cli import main\nfrom rsitax_tui.usage import collecting\n"
        "collecting.LEAST_SHARE_BYTES = int(sys.argv[1])\nmain(['usage', sys.argv[2], '--format', 'json'])"
    )
    several, one = (
        subprocess.check_output([sys.executable, "-c", program, least, tmp_path])
        for least in ("1", "9999999")
    )
    assert several == one
    assert json.loads(one)["tokens"]["total"] == 6 * 1100 + 1005


def test_a_filter_that_leaves_nothing_says_so(log, capsys):
    assert "left out 1 session" in printed(capsys, log, "--project", "/elsewhere")


def test_bad_input_and_an_empty_folder_are_explained(tmp_path, capsys):
    assert "No calls" in printed(capsys, tmp_path)
    assert main(["usage", str(tmp_path / "gone")]) == 2
    assert "does not exist" in capsys.readouterr().err
    with pytest.raises(SystemExit, match="2"):
        main(["usage", str(tmp_path), "--since", "01/02/2026"])
    assert "like 2026-07-01" in capsys.readouterr().err
