"""Stale and wrong lessons hurt the simulated agent, and every method takes up lessons at one rate."""

import json

import pytest

from rsitax_tui.backbones.protocol import Request
from rsitax_tui.backbones.simulated.backbone import SimulatedBackbone
from rsitax_tui.backbones.simulated.odds import SeededRandom
from rsitax_tui.backbones.simulated.scripts import load_script
from rsitax_tui.core.chat import text_of
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.streams.house_rules.making import HouseRulesOptions, make_stream
from tests.simulation.bundled import SCRIPTS, ask, attempt
from tests.support.runs import simulate, slow_except

SEEDS = range(300)


@pytest.fixture(scope="module")
def changing(tmp_path_factory):
    """Each of the four chores twice, and two of the rules change in between."""
    folder = tmp_path_factory.mktemp("stream")
    make_stream(HouseRulesOptions(tasks=8, seed=1, change_at=5), str(folder))
    return folder


@pytest.fixture(scope="module")
def reports(changing):
    """The report chore's script before the change and after it, and the seeds on which it goes well."""
    paths = dict(
        zip(("before", "after"), sorted(changing.glob("tasks/*-report/simulation.toml")), strict=True)
    )
    scripts, backbone = (
        {name: load_script(path) for name, path in paths.items()},
        SimulatedBackbone(paths),
    )

    async def lucky(task, *lines):
        told = [{"role": "user", "content": "\n".join(["File it.", *lines])}]
        replies = {seed: await backbone.complete(Request(told, task=task, seed=seed)) for seed in SEEDS}
        careful = scripts[task].careful.turns[0].analysis
        return {seed for seed, reply in replies.items() if careful in text_of(reply.message)}

    return scripts["before"].lesson, scripts["after"].lesson, lucky


async def test_a_stale_or_wrong_lesson_is_worse_than_none(reports):
    old, new, lucky = reports
    untaught, stale = await lucky("after"), await lucky("after", f"- {old.advice}")
    assert stale < untaught
    assert await lucky("after", f"- {new.mistaken().advice}") == stale
    both = await lucky("after", f"- {old.advice}", f"- {new.advice}")
    shares = [len(seeds) / len(SEEDS) for seeds in (stale, untaught, both)]
    assert shares == pytest.approx([0.1, 0.4, 0.5], abs=0.07)


async def test_the_oracle_says_which_rule_replaces_which_and_so_stays_a_ceiling(reports, changing):
    old, new, lucky = reports
    for task, lesson in (("before", old), ("after", new)):
        assert await lucky(task, (changing / "oracle.md").read_text()) == await lucky(task, lesson.advice)


async def test_a_skills_name_teaches_nothing_though_it_holds_the_cue(reports):
    _, new, lucky = reports
    assert new.taught_by(new.name)
    assert await lucky("after", "---", f"name: {new.name}", "---", "Take care.") == await lucky("after")


@pytest.mark.parametrize("method", slow_except(["srn", "evoskill", "meta-harness", "rrsi"], "srn"))
async def test_a_changed_rule_fails_a_task_and_is_then_replaced(method, fix_luck, tmp_path):
    fix_luck()
    make_stream(HouseRulesOptions(tasks=12, seed=1, change_at=5), str(tmp_path / "s"))
    parameters = {"evoskill": {"extra_rollouts": "4"}, "rrsi": {"b_max": "1"}}.get(method, {})
    spec = {"stream": str(tmp_path / "s"), "method": method, "parameters": parameters, "sandbox": "host"}
    run = open_run(await simulate(tmp_path, **spec))
    failed = [task.name.partition("-")[2] for task in run.tasks[4:] if not task.solved]
    assert sorted(failed) == ["report", "restart"]
    assert all(task.solved for task in run.tasks[8:])
    state = "\n".join(Journal(run.path).state(run.versions[-1].state).values())
    assert state.count("To file a report") == 1


async def test_every_writing_role_takes_up_all_its_lessons_on_the_same_draws():
    tasks = ("count-errors", "sum-invoices")
    advice = [SCRIPTS[task].lesson.advice for task in tasks]
    traces, proposal = "\n".join(map(attempt, tasks)), f"<proposal>\n{' '.join(advice)}\n</proposal>"
    prompts = {
        "note_update": traces,
        "extraction": traces,
        "my_own_stage": traces,
        "skill_materialization": proposal,
        "proposal_edit": proposal.replace("proposal>", "hypothesis>"),
        "proposer": proposal.replace("proposal>", "digests>"),
    }
    for seed in range(40):
        luck = SeededRandom(seed)
        if luck.happens("slips", 0.1):
            continue
        for role, prompt in prompts.items():
            messages = [{"role": "user", "content": prompt}]
            for _ in range(2):
                reply = (await ask(messages, role=role, seed=seed)).message
                messages += [reply, {"role": "user", "content": "Done."}]
            written = text_of(reply).replace("\\\\", "\\")
            taken = [each in written or json.dumps(each)[1:-1] in written for each in advice]
            assert taken == [luck.quality() == "sound"] * 2, (role, seed)


def test_no_bundled_lesson_is_taught_by_its_wrong_version():
    for script in SCRIPTS.values():
        wrong = script.lesson.mistaken()
        assert not script.lesson.taught_by(f"{wrong.title}. {wrong.advice}")
