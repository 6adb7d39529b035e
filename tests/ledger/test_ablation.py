"""Races of a person's own files: two versions, and the whole against copies that lack a part."""

import csv
import json

import pytest

from rsitax_tui.cli import main
from rsitax_tui.cli.run import own_stream
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.journal.library import saved_runs
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.ledger.study import Study
from rsitax_tui.reports.flat import as_csv
from rsitax_tui.reports.render import render
from rsitax_tui.streams.from_git.saved import next_stream
from tests.methods.test_own_files import write
from tests.support.billing_server import BillingServer
from tests.support.journals import write_scored
from tests.support.model import as_options, completing, diligent, served, write_stream

RULES = "# Rules\n## Files\nThe file is called DONE-TXT.\n## Manners\nBe polite.\n"


def race(folder, *options):
    """The model solves a task only if it is told the file's name."""
    with BillingServer(lambda r: diligent(r) if "DONE-TXT" in r.text else completing()) as server:
        spec = served(server, write_stream(folder, 1), method="static,fixed")
        assert main(["run", *as_options(spec), *map(str, options)]) == 0
    order = ("Static", "Fixed", "Without")
    runs = map(open_run, saved_runs())
    return sorted(runs, key=lambda run: (order.index(run.label.split()[0]), run.label))


def test_two_versions_race_static_and_each_other(tmp_path):
    write(tmp_path, {"old/AGENTS.md": "Be polite.", "v2/AGENTS.md": RULES})
    runs = race(tmp_path, "--state", tmp_path / "old/AGENTS.md", "--state", tmp_path / "v2/AGENTS.md")
    found = json.loads(render(runs, "json"))["verdicts"]
    assert [(each["label"], each["baseline_label"], each["gain"]) for each in found] == [
        ("Fixed old/AGENTS.md", "Static", 0),
        ("Fixed v2/AGENTS.md", "Static", 1),
        ("Fixed v2/AGENTS.md", "Fixed old/AGENTS.md", 1),
    ]


def test_ablation_judges_each_part_against_the_whole(tmp_path, capsys):
    runs = race(tmp_path, "--state", write(tmp_path / "own", {"AGENTS.md": RULES}), "--ablate")
    printed = capsys.readouterr()
    assert "the agent gets:\n  AGENTS.md, with each task" in printed.err
    assert "What each part is worth" in printed.out
    found = json.loads(render(runs, "json"))
    assert [each["label"] for each in found["verdicts"]] == ["Fixed own"]
    parts = [(each["part"], each["gain"], each["solves"]) for each in found["parts"]]
    assert parts == [("section Files", 1, "cannot_tell"), ("section Manners", 0, "cannot_tell")]
    header, *rows = csv.reader(as_csv(runs, "parts").splitlines())
    assert [len(row) for row in rows] == [len(header)] * 2 and {"simulated", "estimated"} <= set(header)
    manners = found["parts"][1]["extra_tokens"]
    assert manners["carry"] == pytest.approx(manners["total"], abs=3) != 0


def test_a_part_must_stand_out_further_the_more_parts_are_tried(tmp_path):
    def scored(name, outcomes, whole=None):
        run = write_scored(tmp_path / f"{name}.rsitax", outcomes, method="Fixed")
        if whole:
            run.spec = run.spec.model_copy(update={"without": name})
            run.method = run.method.model_copy(
                update={"label": name, "whole_state": whole.started.state.digest}
            )
            run.started = run.started.model_copy(
                update={"state": run.started.state.model_copy(update={"digest": name})}
            )
        return run

    whole = scored("whole", "1" * 12)
    slight, clear = scored("slight", "1" * 5 + "0" * 7, whole), scored("clear", "0" * 12, whole)
    useless = [scored(f"useless{number}", "1" * 12, whole) for number in range(3)]
    assert [verdict.finding for verdict in Study([whole, slight]).part_verdicts] == ["better"]
    among_many = Study([whole, slight, clear, *useless]).part_verdicts
    assert [verdict.finding for verdict in among_many] == ["cannot_tell", "better", *["cannot_tell"] * 3]


@pytest.mark.parametrize(
    ("method", "states", "cause"),
    [
        ("srn", ["a.md"], "Add --method fixed"),
        ("fixed", ["a.md,b.md"], "takes one --state"),
        ("fixed", ["b.md"], "only one part"),
        ("fixed", ["many.md"], "has 41 parts"),
    ],
)
def test_an_ablation_that_makes_no_sense_is_explained(tmp_path, monkeypatch, capsys, method, states, cause):
    monkeypatch.chdir(write(tmp_path, {"a.md": RULES, "b.md": "Be polite.", "many.md": "# A\n" * 41}))
    assert main(["run", "--method", method, "--state", *states, "--ablate"]) == 2
    assert cause in capsys.readouterr().err


def test_without_a_stream_a_repository_stands_for_the_newest_that_was_made_of_it(tmp_path, monkeypatch):
    monkeypatch.chdir(repo := write(tmp_path / "repo", {".git/HEAD": "", "AGENTS.md": RULES}))
    with pytest.raises(InputError, match=r"rsitax-tui streams from-git \."):
        own_stream(RunSpec(), ["."])
    assert own_stream(RunSpec(), ["AGENTS.md"]) is None
    for _ in range(10):
        newest = write(next_stream(repo), {"stream.toml": ""})
    assert own_stream(RunSpec(), ["."]) == own_stream(RunSpec(agent="pi"), []) == str(newest)
    assert (newest.name, own_stream(RunSpec(), [])) == ("10", None)
