"""The tasks of the bundled `house-rules` are made on first use."""

import hashlib
import shutil
import subprocess
from pathlib import Path

import pytest

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import bundled_folder, cache_folder
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.streams.house_rules.bundled import made_tasks
from rsitax_tui.streams.house_rules.making import HouseRulesOptions, stream_files
from rsitax_tui.streams.loading import load_stream
from tests.streams.support import streams
from tests.support.runs import COMMAND

SHIPPED = bundled_folder("streams") / "house-rules"
# Of the 432 files that 0.2.0 shipped. Stored runs resume and pair only while the tasks stay the same.
RELEASED = "bbd4785ccd14aa4c61902258d0449aef97f6b2f6fa2686ee49d052acc352b843"


def digest_of(folder):
    """Of each file's path, its right to be executed, and its bytes."""
    digest = hashlib.sha256()
    for file in sorted(path for path in folder.rglob("*") if path.is_file()):
        status = file.stat()
        heading = f"{file.relative_to(folder).as_posix()} {bool(status.st_mode & 0o100)} {status.st_size}\n"
        digest.update(heading.encode() + file.read_bytes())
    return digest.hexdigest()


def test_the_tasks_are_the_released_ones_and_are_written_once():
    folder = made_tasks()
    assert folder.is_relative_to(cache_folder()) and digest_of(folder) == RELEASED
    written = {file: file.stat().st_mtime_ns for file in folder.rglob("*")}
    assert {file: file.stat().st_mtime_ns for file in made_tasks().rglob("*")} == written


def test_the_shipped_manifest_and_oracle_are_those_of_its_seed():
    made = dict(stream_files(HouseRulesOptions(seed=10)))
    assert (SHIPPED / "oracle.md").read_text() == made["oracle.md"]
    assert (SHIPPED / "stream.toml").read_text() == made["stream.toml"].replace("-easy-10", "")


@pytest.mark.parametrize("stream", ["house-rules", SHIPPED, SHIPPED / "stream.toml"])
def test_by_name_or_by_path_it_has_the_tasks_of_a_stored_run(stream):
    stored = open_run(next((Path(__file__).parents[1] / "journal/recorded").glob("*-srn.rsitax"))).started
    tasks = load_stream(RunSpec(stream=str(stream), limit=24)).tasks
    assert [task.digest for task in tasks] == [task.digest for task in stored.tasks]


@pytest.mark.parametrize(
    "damage",
    [
        lambda task: (task / "tests/test.sh").write_text("true"),
        lambda task: (task / "tests/json.py").write_text(""),
        lambda task: (task / "environment/files/desk").chmod(0o644),
        shutil.rmtree,
    ],
    ids=["changed", "added", "not executable", "missing"],
)
def test_a_cache_that_differs_is_made_again(damage):
    folder = made_tasks()
    damage(folder / "tasks/01-delivery")
    load_stream(RunSpec(stream="house-rules", limit=1))
    assert digest_of(folder) == RELEASED


def test_several_processes_may_be_the_first_to_use_it():
    command = [*COMMAND, "streams", "show", "house-rules"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    outputs = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert all("01-delivery" in output for output in outputs)
    (folder,) = cache_folder().glob("streams/house-rules-*")
    assert digest_of(folder) == RELEASED


def test_listing_makes_nothing_and_fetching_says_where_the_tasks_are(capsys):
    assert "house-rules" in streams(capsys, "list")[1]
    assert not cache_folder().exists()
    assert str(made_tasks()) in streams(capsys, "fetch", "house-rules")[1]


def test_a_cache_that_cannot_be_written_is_named():
    cache_folder().write_text("A file is in the way.")
    with pytest.raises(InputError, match=r"Cannot write the tasks of house-rules.*RSITAX_HOME"):
        load_stream(RunSpec(stream="house-rules"))
