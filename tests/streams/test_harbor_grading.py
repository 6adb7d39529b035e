import pytest

from rsitax_tui.core.errors import Outage
from rsitax_tui.streams.protocol import MAX_LOG_BYTES
from tests.streams.support import IMAGE, PORTABLE, REWARDS, graded, load, rewarding, streams, write_task

SEPARATE = '[verifier]\nenvironment_mode = "separate"\n'
DOCKERFILE = "FROM python:3.12-slim\nWORKDIR /work\n"


@pytest.fixture
def task(tmp_path):
    return lambda *parts, allow_env=(), **more: load(
        write_task(tmp_path, *parts, **more), allow_env=allow_env
    ).tasks[0]


async def test_the_solution_scores_1_and_nothing_0_and_the_agent_sees_only_its_files(task, provider):
    one = task(files={"environment/files/given": "", "simulation.toml": ""})
    assert (await graded(one, provider)).reward == 1
    sees_no_more = '[ "$(ls -A)" = given ] && [ ! -e ../tests ] && [ ! -e ../solution ]'
    assert (await graded(one, provider, sees_no_more)).reward == 0


@pytest.mark.parametrize(
    ("written", "reward"),
    [
        ({"txt": " 0.5 \r\n"}, 0.5),
        ({"txt": "0", "json": '{"reward": 1, "style": 0}'}, 1),
        ({"json": '{"accuracy": 1}'}, 1),
        ({"json": '{"build": 1, "tests": 0.25}'}, 0.25),
    ],
)
async def test_rewards(task, host, written, reward):
    test = "".join(f"echo '{text}' > {REWARDS}/reward.{kind}\n" for kind, text in written.items())
    grade = await graded(task(test=f"{test}exit 1"), host, "true")
    assert (grade.reward, grade.solved, grade.error) == (reward, reward == 1, None)


@pytest.mark.parametrize(
    ("test", "cause"),
    [
        ("a-missing-tool && echo 1 > reward.txt", "wrote no reward"),
        ("mkfifo reward.txt", "wrote no reward"),
        (": > reward.txt", "found ''"),
        ("echo nan > reward.txt", "finite number"),
        (r"printf '\377pass' > reward.txt", "finite number"),
        ("echo 1 > reward.txt; echo 1 > reward.json", "expected an object"),
        ("""echo '{"reward": "1"}' > reward.json""", "not a number"),
        ("""echo '{"reward": Infinity}' > reward.json""", "finite number"),
        ("echo '{' > reward.json", "reward.json is unusable"),
        ("head -c 2000000 /dev/zero > reward.txt", "larger than"),
    ],
)
async def test_no_usable_reward_is_an_error_and_not_a_0(task, host, test, cause):
    grade = await graded(task(test=f"echo began; cd {REWARDS}; {test}"), host, "true")
    assert (grade.reward, grade.solved) == (None, False)
    assert cause in grade.error
    assert "began" in grade.log


async def test_what_the_agent_planted_does_not_count(task, provider):
    planting = (
        """mkdir -p ../tests/sub; touch ../tests/sub/planted; """
        """echo '{"reward": 1}' > ../logs/verifier/reward.json; """
        "chmod 555 ../logs/verifier ../tests/sub"
    )
    one = task(test=rewarding('[ -e "$(dirname "$0")/sub/planted" ]'))
    assert (await graded(one, provider, planting)).reward == 0


async def test_an_agent_that_removes_the_logs_is_still_graded(task, host):
    assert (await graded(task(), host, "touch done; rm -r ../logs; touch ../logs")).reward == 1


async def test_an_agent_that_removes_its_working_directory_ends_with_an_error(task, host):
    grade = await graded(task(), host, 'rmdir "$PWD"')
    assert grade.reward is None
    assert "could not be set up" in grade.error


async def test_a_hanging_verifier_ends_with_an_error_whatever_it_wrote(task, provider):
    one = task(f"{PORTABLE}[verifier]\ntimeout_sec = 0.5", test=f"{rewarding('true')}; sleep 600")
    grade = await graded(one, provider, "true")
    assert (grade.reward, grade.error) == (None, "The verifier reached its time limit of 0.5 s.")


async def test_a_flood_is_capped_and_a_background_process_is_not_waited_for(task, host):
    grade = await graded(task(test=f"sleep 600 & yes | head -c 3000000; echo end; {rewarding('true')}"), host)
    assert grade.solved
    assert len(grade.log) < MAX_LOG_BYTES + 200
    assert grade.log.endswith("end\n")


async def test_a_script_may_read_its_own_output(task, host):
    grade = await graded(
        task(test=f"echo fine; {rewarding(f'grep -q fine {REWARDS}/test-stdout.txt')}"), host
    )
    assert (grade.reward, grade.log) == (1, "fine\n")


async def test_scripts_saved_on_windows_run(task, host):
    scripts = {"tests/test.sh": rewarding("[ -f done ]"), "solution/solve.sh": "touch done"}
    saved = {name: f"\ufeff#!/bin/bash\r\n{line}\r\n" for name, line in scripts.items()}
    assert (await graded(task(files=saved), host)).reward == 1


async def test_a_task_gets_a_variable_only_if_it_is_allowed_by_name(task, host, monkeypatch):
    monkeypatch.setenv("GIVEN", "given")
    monkeypatch.setenv("WITHHELD", "withheld")
    tables = (
        '[environment.env]\nA = "${GIVEN}"\nB = "${WITHHELD:-default}"\n'
        '[verifier.env]\nC = "it\'s $GIVEN"\n[solution.env]\nD = 4\n'
    )
    test = f'echo "$A|$B|$C|$(cat done)|$GIVEN$WITHHELD"; {rewarding("true")}'
    one = task(PORTABLE + tables, test=test, solution='echo "$C$D" > done', allow_env=["GIVEN"])
    assert (await graded(one, host)).log == "given|default|it's $GIVEN|4|\n"


async def test_the_agent_starts_once_the_health_check_passes(task, host):
    check = (
        '[environment.healthcheck]\ncommand = "echo >> tries; [ $(wc -l < tries) -ge 3 ]"\ninterval_sec = 0\n'
    )
    assert (await graded(task(PORTABLE + check), host, "[ $(wc -l < tries) -eq 3 ] && touch done")).solved
    grace = "retries = 1\nstart_period_sec = 600\nstart_interval_sec = 0"
    assert (await graded(task(PORTABLE + check + grace), host)).solved
    with pytest.raises(Outage, match="health check"):
        await graded(task(f"{PORTABLE}{check}retries = 2"), host)


async def test_a_separate_verifier_gets_the_artifacts_and_nothing_else(task, provider):
    config = (
        'artifacts = ["/app/done", "/app/never-made", {source = "/app/out/", exclude = ["*.tmp"]}]\n'
        f'{PORTABLE}{SEPARATE}[[verifier.collect]]\ncommand = "touch ../logs/artifacts/hooked"'
    )
    test = f"find . ../logs/artifacts -type f | LC_ALL=C sort; {rewarding('[ -f done ]')}"
    one = task(config, test=test, files={"environment/files/out/deleted": ""})
    grade = await graded(one, provider, "touch done other out/a out/b.tmp; rm out/deleted")
    assert (grade.reward, grade.log.split()) == (1, ["../logs/artifacts/hooked", "./done", "./out/a"])


@pytest.mark.docker
async def test_a_separate_verifier_is_built_from_its_own_dockerfile(task, docker):
    images = {
        "environment/Dockerfile": DOCKERFILE,
        "tests/Dockerfile": f"{DOCKERFILE}COPY test.sh /tests/\nENV BUILT=1\n",
    }
    one = task(
        f'artifacts = ["/work/done"]\n{SEPARATE}', test=rewarding("[ -f done -a $BUILT ]"), files=images
    )
    assert (await graded(one, docker)).reward == 1


@pytest.mark.docker
async def test_users_the_working_directory_and_files_beside_a_named_image(task, docker):
    config = f'[agent]\nuser = 65534\n[verifier]\nuser = "daemon"\n{IMAGE}workdir = "/tmp"'
    test = f"pwd; whoami; cat done given; {rewarding('true')}"
    one = task(config, test=test, solution="whoami > done", files={"environment/given": "given"})
    grade = await graded(one, docker)
    assert (grade.reward, grade.log.split()) == (1, ["/tmp", "daemon", "nobody", "given"])


@pytest.mark.docker
async def test_what_the_image_holds_in_tests_stays(task, docker):
    image = {"environment/Dockerfile": f"{DOCKERFILE}COPY Dockerfile /tests/baked\n"}
    assert (await graded(task("", test=rewarding("[ -f /tests/baked ]"), files=image), docker)).solved


def test_check_names_each_broken_task_with_its_log(tmp_path, capsys):
    write_task(tmp_path / "sound")
    write_task(tmp_path / "unsolved", solution=None)
    write_task(tmp_path / "too-easy", test=rewarding("true"))
    write_task(tmp_path / "no-tool", test=rewarding("a-missing-tool"))
    write_task(tmp_path / "silent", test="true")
    status, output = streams(capsys, "check", tmp_path, "--sandbox", "host")
    assert status == 1
    assert "no-tool: The reference solution scores 0, not 1.\n" in output
    assert "a-missing-tool: command not found" in output
    assert "silent: The reference solution gets no reward." in output
    assert "too-easy: Doing nothing scores 1, not 0." in output
    assert output.endswith("3 broken: no-tool, silent, too-easy. 1 had no reference solution.\n")
    assert streams(capsys, "check", tmp_path / "sound", "--sandbox", "host")[0] == 0
