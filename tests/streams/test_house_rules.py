import tomllib

import pytest

from rsitax_tui.cli import main
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.streams.checking import check_tasks, started
from rsitax_tui.streams.house_rules.chores import MAX_SEED, invented_word
from rsitax_tui.streams.house_rules.easy import EasyWorkplace
from rsitax_tui.streams.house_rules.hard import HardWorkplace
from rsitax_tui.streams.house_rules.making import HouseRulesOptions, make_stream, stream_files
from rsitax_tui.streams.loading import load_stream
from tests.support.runs import report, simulate

LEVELS = {"easy": EasyWorkplace, "hard": HardWorkplace}


def files(**options):
    return dict(stream_files(HouseRulesOptions(**options)))


def made(folder, **options):
    make_stream(HouseRulesOptions(**options), str(folder / "stream"))
    return folder / "stream"


async def attempt(task, provider, script):
    """What the commands print in a task's sandbox, and whether the task then passes."""
    async with started(task, provider, id) as sandbox:
        printed = (await sandbox.run(script, timeout_s=60)).output
        return printed, (await task.grade(sandbox, provider, id)).solved


def tasks_of(folder):
    return load_stream(RunSpec(stream=str(folder))).tasks


def script_of(task):
    """Its lesson, and the commands of its careless and its careful route."""
    script = tomllib.loads(task.simulation_script.read_text())
    return script["lesson"], *(script[route]["turns"][0]["commands"][0] for route in ("careless", "careful"))


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (2, 3))])
async def test_solutions_pass_and_doing_nothing_fails(tmp_path, host, level, seed):
    kinds = len(LEVELS[level].kinds)
    folder = made(tmp_path, level=level, seed=seed, tasks=kinds, change_at=kinds // 2 + 1)
    findings = await check_tasks(tasks_of(folder), host, 2, id, id)
    assert [(finding.problem, finding.has_solution) for finding in findings] == [(None, True)] * kinds


@pytest.mark.parametrize("level", LEVELS)
async def test_the_usual_way_fails_and_the_workplace_then_states_the_rule(tmp_path, host, level):
    for task in tasks_of(made(tmp_path, level=level, tasks=len(LEVELS[level].kinds))):
        lesson, careless, _ = script_of(task)
        printed, passed = await attempt(task, host, careless)
        assert not passed
        assert lesson["advice"] in printed


@pytest.mark.parametrize("seed", range(5))
def test_any_six_hard_tasks_need_three_rules_that_no_file_in_the_sandbox_holds(seed):
    made = files(level="hard", seed=seed, tasks=21, change_at=12)
    readable = "".join(
        path + text for path, text in made.items() if "/environment/" in path or "instruction" in path
    )
    lessons = [tomllib.loads(text)["lesson"] for path, text in made.items() if "simulation" in path]
    hidden = [None if lesson["cues"][0] in readable else lesson["title"] for lesson in lessons]
    for first in range(len(hidden) - 5):
        assert len(set(hidden[first : first + 6]) - {None}) >= 3


async def test_a_rejection_can_be_neither_rehearsed_nor_undone(tmp_path, host):
    (task,) = [task for task in tasks_of(made(tmp_path, level="hard", tasks=7)) if task.name.endswith("add")]
    lesson, careless, careful = script_of(task)
    printed, _ = await attempt(task, host, f'cp -r . "$TMPDIR/copy"; cd "$TMPDIR/copy"; {careless}')
    assert printed == "desk: no clerk works in this folder.\n"
    printed, passed = await attempt(task, host, f"{careless}; rm -f .desk/receipt; {careful}")
    assert printed.splitlines() == [
        "desk: rejected, and that is final. The audit cites:",
        f"A standing rule that is in no memo: {lesson['advice']}",
        "desk: this work was already handed in, and that is final.",
    ]
    assert not passed


@pytest.mark.parametrize("level", LEVELS)
def test_no_instruction_gives_a_rule_away_and_the_oracle_gives_all(level):
    made = files(level=level, seed=4, change_at=25)
    rules = {rule for changed in (False, True) for rule in LEVELS[level](4, changed=changed).rules}
    told = "".join(text for path, text in made.items() if path.endswith("instruction.md"))
    assert not [rule for rule in rules if rule.word in told]
    assert all(rule.text in made["oracle.md"] for rule in rules)


def test_no_two_seeds_share_a_word():
    words = [invented_word(seed, number) for seed in range(MAX_SEED + 1) for number in (0, 1, 30, 31)]
    assert len(set(words)) == len(words)


@pytest.mark.parametrize("level", LEVELS)
def test_some_rules_change_from_the_given_task_on(level):
    steady, changed = files(level=level, tasks=28), files(level=level, tasks=28, change_at=15)
    solutions = [path for path in steady if path.endswith("solve.sh")]
    differ = [steady[path] != changed[path] for path in solutions]
    assert not any(differ[:14])
    assert 0 < sum(differ[14:]) < 14


def test_a_sign_off_follows_the_rounded_price():
    made = files(level="hard", seed=1, tasks=210)
    rules = {rule.name: rule for rule in HardWorkplace(1, changed=False).rules}
    limit = int(rules["sign-off"].text.split("more than ")[1].split("%")[0])
    seen = set()
    for path, text in made.items():
        if path.endswith("raise/solution/solve.sh") and "ledger.txt" in text:
            line = next(line for line in text.splitlines() if "ledger.txt" in line).split("'")[-2].split()
            old, new = sorted(round(float(price) * 100) for price in line[2:4])
            asked = int(
                made[path.replace("solution/solve.sh", "instruction.md")].split("by ")[1].split("%")[0]
            )
            signed = line[4:] == [rules["sign-off"].word]
            assert signed == (new * 100 > old * (100 + limit))
            seen.add((asked > limit, signed))
    assert seen == {(False, False), (False, True), (True, True)}


async def test_the_simulated_backbone_learns_a_rule_and_the_run_marks_the_change(tmp_path):
    folder = made(tmp_path, tasks=8, change_at=5)
    path = await simulate(tmp_path, stream=str(folder), sandbox="host")
    assert report(path)["updates"][0]["changed"]
    assert [task.position for task in open_run(path).started.tasks if task.rules_change] == [5]
    with pytest.raises(InputError, match="--shuffle would mix"):
        load_stream(RunSpec(stream=str(folder), shuffle=1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--change-at", "49"], "from 2 to the last, which is 48"),
        (["--tasks", "10001"], "--tasks"),
        (["--level", "medium"], "'easy' or 'hard'"),
        (["--seed", "-1"], "--seed"),
    ],
)
def test_a_wrong_option_writes_nothing(tmp_path, capsys, options, message):
    assert main(["streams", "make", "house-rules", "--out", str(tmp_path / "new"), *options]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "new").exists()


def test_a_folder_with_files_is_left_alone(tmp_path):
    (tmp_path / "oracle.md").write_text("Mine.")
    assert main(["streams", "make", "House_Rules", "--level", "Hard", "--out", str(tmp_path)]) == 2
    assert (tmp_path / "oracle.md").read_text() == "Mine."


def test_each_chain_is_the_workplace_of_the_next_seed():
    several, alone = files(seed=3, chains=2, tasks=4), files(seed=4, tasks=4)
    assert several["seed-4/oracle.md"] == alone["oracle.md"] != several["seed-3/oracle.md"]
    chains = tomllib.loads(several["stream.toml"])["chain"]
    assert [(chain["name"], len(chain["tasks"])) for chain in chains] == [("seed-3", 4), ("seed-4", 4)]
    instructions = [text for path, text in alone.items() if path.endswith("instruction.md")]
    assert [several[f"{task}/instruction.md"] for task in chains[1]["tasks"]] == instructions
