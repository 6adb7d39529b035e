"""Races of a person's own files: two versions, and what each part of them is worth."""

import csv
import json

import pytest

from rsitax_tui.cli import main
from rsitax_tui.cli.run import own_stream
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.halves import HALVES, has_part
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
from tests.support.model import as_options, completing, diligent, job_of, served, turn_of, write_stream

RULES = "# Rules\n## Files\nThe file is called DONE-TXT.\n## Manners\nBe polite.\n"


def if_told(request):
    """The model solves a task only if it is told the file's name."""
    return diligent(request) if "DONE-TXT" in request.text else completing()


def race(folder, *options):
    with BillingServer(if_told) as server:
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


def test_without_judges_the_part_against_the_whole(tmp_path):
    runs = race(tmp_path, "--state", write(tmp_path / "own", {"AGENTS.md": RULES}), "--without", "manners")
    found = json.loads(render(runs, "json"))
    assert [each["label"] for each in found["verdicts"]] == ["Fixed own"]
    (part,) = found["parts"]
    assert (part["part"], part["gain"], part["solves"]) == ("section Manners", 0, "cannot_tell")
    assert part["extra_tokens"]["carry"] == pytest.approx(part["extra_tokens"]["total"], abs=3) != 0


def test_two_runs_of_random_halves_find_the_part_that_helps(tmp_path, capsys):
    rules = RULES + "".join(f"## Rule {n}\nKeep rule number {n} in mind.\n" for n in range(4))
    own = write(tmp_path / "own", {"AGENTS.md": rules, "docs/AGENTS.md": "Nobody works in this folder."})
    with BillingServer(if_told) as server:
        spec = served(server, write_stream(tmp_path, 12), method="fixed", state=str(own))
        assert main(["run", *as_options(spec), "--ablate"]) == 0
    printed = capsys.readouterr().out
    assert "What each part is worth" in printed
    assert "no request to the model held them: file docs/AGENTS.md." in printed

    openings = [request for request in server.requests if turn_of(request) == 1]
    for words in ("DONE-TXT", "Be polite", "rule number 3"):
        assert sorted(job_of(each) for each in openings if words in each.text) == list(range(1, 13))
    runs = [open_run(path) for path in saved_runs()]
    found = json.loads(render(runs, "json"))
    assert (len(runs), found["verdicts"], found["left_out"]) == (2, [], [])
    helping, *others = found["parts"]
    assert (helping["part"], helping["gain"], helping["solves"]) == ("section Files", 1, "more")
    assert [each["solves"] for each in others] == ["cannot_tell"] * 5
    assert {(each["tasks"], each["arms"]) for each in found["parts"]} == {(12, 12)}
    header, *rows = csv.reader(as_csv(runs, "parts").splitlines())
    assert [len(row) for row in rows] == [len(header)] * 6 and {"simulated", "estimated"} <= set(header)
    assert main(["fork", str(runs[0].path), "--after", "1"]) == 2


def test_the_halves_are_no_arms_of_the_race_beside_them(tmp_path):
    runs = race(tmp_path, "--state", write(tmp_path / "own", {"AGENTS.md": RULES}), "--ablate")
    for order in (runs, runs[::-1]):
        found = json.loads(render(order, "json"))
        assert [(each["label"], each["arms"]) for each in found["verdicts"]] == [("Fixed own", 1)]
        assert [each["part"] for each in found["parts"]] == ["section Files", "section Manners"]


def test_a_useless_part_meets_a_useful_one_half_of_the_time():
    alike = [
        has_part(HALVES[0], 0, f"task-{n}", "a") == has_part(HALVES[0], 0, f"task-{n}", "b")
        for n in range(2000)
    ]
    assert sum(alike) == pytest.approx(1000, abs=70)
    # Stored runs are judged by these coins.
    assert [has_part(HALVES[0], 0, str(n), "a") for n in range(8)] == [
        True,
        False,
        True,
        False,
        False,
        True,
        True,
        True,
    ]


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
