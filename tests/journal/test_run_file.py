import contextlib
import random
import shutil
import sqlite3
import subprocess
import sys

import pytest

from rsitax_tui.core.errors import InputError
from rsitax_tui.journal.events import Noticed
from rsitax_tui.journal.layout import FORMAT_VERSION
from rsitax_tui.journal.library import delete_run, find_run, find_runs, library_path
from rsitax_tui.journal.reader import Journal
from rsitax_tui.journal.writer import JournalWriter
from rsitax_tui.ledger.loading import open_run
from tests.support.journals import write_scored

LAST_WORDS = Noticed(kind="warning", text="the last thing written")

KILLED_WRITER = """
import os, sys
from pathlib import Path
from rsitax_tui.journal.events import Noticed
from rsitax_tui.journal.writer import JournalWriter

writer = JournalWriter.reopen(Path(sys.argv[1]))
writer.append(Noticed(kind="warning", text="the last thing written"))
os.kill(os.getpid(), 9)
"""


@pytest.fixture
def run(tmp_path):
    # These would be read as syntax in a database's URI.
    path = tmp_path / "my run?#%20é.rsitax"
    write_scored(path, "1101")
    return path


def altered(path, statement):
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute(statement)


def test_a_saved_run_is_one_file_that_reading_leaves_alone(run):
    before = run.read_bytes()
    assert open_run(run).solved == 3
    assert list(run.parent.iterdir()) == [run]
    assert run.read_bytes() == before


def test_a_text_is_stored_once_and_comes_back_whole(run):
    writer = JournalWriter.reopen(run)
    text = "a\x00b €\r\n" * 100_000
    stored = writer.put_text(text)
    assert writer.put_text(text) == stored
    writer.append(LAST_WORDS)
    writer.close()
    assert Journal(run).text(stored) == text
    assert run.stat().st_size < 100_000


def test_texts_that_repeat_an_earlier_one_take_little_room_and_come_back_whole(run):
    output = random.Random(0).randbytes(8_000).hex()
    texts = [output, *(f"turn {turn} €: {output}" for turn in range(50))]
    before = run.stat().st_size
    writer = JournalWriter.reopen(run)
    stored = [writer.put_text(text) for text in texts]
    writer.append(LAST_WORDS)
    writer.close()
    assert [Journal(run).text(text) for text in stored] == texts
    assert run.stat().st_size - before < 3 * len(output)


def test_opening_a_killed_writers_run_makes_it_one_whole_file(run, tmp_path):
    subprocess.run([sys.executable, "-c", KILLED_WRITER, run], check=False)
    assert len(list(tmp_path.iterdir())) > 1
    Journal(run)
    assert list(tmp_path.iterdir()) == [run]
    assert Journal(shutil.copy(run, tmp_path / "mailed.rsitax")).outline()[-1].event == LAST_WORDS


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_bytes(b""), "not an rsitax-tui run file"),
        (lambda path: path.write_text("Dear colleague,\n" * 100), "not an rsitax-tui run file"),
        (lambda path: altered(path, "PRAGMA application_id = 7"), "not an rsitax-tui run file"),
        (lambda path: altered(path, f"PRAGMA user_version = {FORMAT_VERSION + 1}"), "Upgrade rsitax-tui"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged"),
        (lambda path: altered(path, "DELETE FROM events WHERE seq = 1"), "damaged"),
        (lambda path: altered(path, "UPDATE events SET body = '{' WHERE kind = 'StepEnded'"), "damaged"),
        (
            lambda path: altered(path, "UPDATE events SET kind = 'Unheard' WHERE kind = 'StepEnded'"),
            "damaged",
        ),
    ],
    ids=["empty", "text", "foreign", "newer", "cut", "headless", "garbled", "unknown"],
)
def test_a_file_that_cannot_be_read_is_explained_and_unchanged(run, spoil, cause):
    spoil(run)
    before = run.read_bytes()
    with pytest.raises(InputError, match=cause):
        open_run(run)
    assert (run.read_bytes(), list(run.parent.iterdir())) == (before, [run])


def test_a_live_run_has_one_writer_and_cannot_be_deleted(run):
    with contextlib.closing(JournalWriter.reopen(run)):
        for intruder in (JournalWriter.reopen, delete_run):
            with pytest.raises(InputError, match="another process"):
                intruder(run)
    delete_run(run)
    assert not list(run.parent.iterdir())


def test_a_run_is_found_by_path_folder_id_or_a_unique_start_of_it(run):
    for name in ("abc123", "abd456"):
        write_scored(library_path(name), "1")
    assert find_run("ABC") == library_path("abc123")
    assert find_runs([str(run), str(run.parent)]) == [run.resolve()]
    with pytest.raises(InputError, match="fits several runs"):
        find_run("ab")
    with pytest.raises(InputError, match="rsitax-tui list"):
        find_run("")
