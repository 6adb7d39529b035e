"""The method that gives the agent a user's own file, and who gets `--state` in a race."""

import pytest

from rsitax_tui.core.agent_files import AgentPlaces
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.engine.setup.races import race_job
from rsitax_tui.engine.setup.sweep import SweepLimits, read_grid
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.methods import SKILLS_FOLDER, Briefing, State
from rsitax_tui.methods.fixed.method import give
from tests.support.runs import simulate


def test_one_file_is_given_with_nothing_around_it():
    assert give(State({"AGENTS.md": "\nUse tabs.\n\n"}), AgentPlaces()) == Briefing("Use tabs.")


def test_our_agent_is_told_of_what_it_would_not_find_by_itself():
    skill = {"skills/zip/SKILL.md": "---\ndescription: Packs files\n---\nBody", "skills/zip/run.sh": "zip"}
    told = give(State({"AGENTS.md": "Use tabs.", "web/AGENTS.md": "No jQuery.", **skill}), AgentPlaces())
    assert told.guidance.startswith("Use tabs.\n\nSome folders")
    assert "\n- web/AGENTS.md\n" in told.guidance
    assert told.guidance.endswith(f"\n- {SKILLS_FOLDER}/zip/SKILL.md: Packs files")
    assert list(told.skills) == ["zip/SKILL.md", "zip/run.sh"]
    assert told.files == {"web/AGENTS.md": "No jQuery."}


def test_a_skill_for_people_to_call_is_not_offered_to_our_agent():
    header = "---\ndescription: Publishes\ndisable-model-invocation: true\n---\n"
    told = give(State({"skills/publish/SKILL.md": header}), AgentPlaces())
    assert (told.guidance, list(told.skills)) == ("", ["publish/SKILL.md"])


async def test_the_agent_gets_the_file_at_no_tax_and_the_run_is_named_for_it(tmp_path):
    (file := tmp_path / "oracle.md").write_bytes(b"\xef\xbb\xbfUse tabs.\r\nBe brief.\r\n")
    run = open_run(await simulate(tmp_path, method="Fixed", state=str(file), limit=1, sandbox="host"))
    assert (run.method.label, run.status, run.updates) == ("Fixed oracle.md", "finished", [])
    assert Journal(run.path).state(run.version.state) == {"oracle.md": "Use tabs.\nBe brief.\n"}


@pytest.mark.parametrize(
    ("name", "file", "message"),
    [
        ("fixed", None, "needs a file or folder of instructions"),
        ("fixed", "missing.md", "no such file or folder"),
        ("fixed", "blank.md", "holds no text"),
        ("static", "blank.md", "use the method fixed"),
    ],
)
async def test_a_missing_or_useless_state_is_refused(tmp_path, name, file, message):
    (tmp_path / "blank.md").write_text(" \n")
    with pytest.raises(InputError, match=message):
        await simulate(tmp_path, method=name, state=file and str(tmp_path / file), sandbox="host")


@pytest.mark.parametrize(
    ("race", "given"),
    [
        ("static,fixed", [False, True]),
        ("static,srn,FIXED", [False, False, True]),
        ("Static,srn,thrift", [False, True, True]),
        ("srn", [True]),
    ],
)
def test_who_gets_the_state_in_a_race_and_in_a_sweep(tmp_path, race, given):
    names = race.split(",")
    job = race_job([RunSpec(method=name) for name in names], ["mine"])
    assert [bool(start.spec.state) for start in job.runs] == given
    (sweep := tmp_path / "sweep.toml").write_text(
        f"streams = ['terminal-mini']\nbackbones = ['simulated']\nmethods = {names}\nstate = 'mine'"
    )
    assert [bool(point.spec.state) for point in read_grid(sweep, SweepLimits()).points] == given
