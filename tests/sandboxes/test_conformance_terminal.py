import asyncio
import hashlib
import shutil

import pytest

from rsitax_tui.core.errors import Outage
from rsitax_tui.core.text import printable
from rsitax_tui.sandboxes.terminal.transcript import MAX_READ_BYTES
from tests.sandboxes.support import KEY, LONG, printed, see

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_one_shell_lives_through_the_rollout(sandbox, terminal):
    prompt = f"sandbox:{sandbox.workdir}$ "
    assert terminal.screen() == prompt
    first = await terminal.send("word=kept; echo hi\n", LONG)
    assert (first.text, first.idle, first.restarted) == (f"word=kept; echo hi\nhi\n{prompt}", True, False)
    await terminal.send("mkdir sub; cd sub; (exit 7)\n", LONG)
    assert printed(await terminal.send("echo $? $word ${PWD##*/}\n", LONG)) == ["7 kept sub"]
    assert terminal.screen().startswith(f"{prompt}word=kept")


async def test_a_long_heredoc_arrives_whole(sandbox, terminal):
    lines = [f"\tline {number}!\tand !! $HOME é" for number in range(500)]
    lines[250] = "x" * 10_000
    body = "\n".join(lines) + "\n"
    assert (await terminal.send(f"cat > file <<'END'\n{body}END\n", LONG)).idle
    written = await sandbox.download("file", 100_000)
    assert hashlib.sha256(written).digest() == hashlib.sha256(body.encode()).digest()


async def test_a_heredoc_is_counted_for_the_model_and_kept_whole_for_the_record(sandbox, terminal):
    output = await terminal.send("cat <<END\n> a\n\nb\nEND\n", LONG)
    assert output.text == f"cat <<END\n> [4 more typed lines]\n> a\n\nb\nsandbox:{sandbox.workdir}$ "
    assert terminal.screen().endswith(output.text)
    assert printable(output.styled).startswith("cat <<END\n> > a\n> \n> b\n> END\n")


async def test_several_commands_in_one_string_all_finish(sandbox, terminal):
    output = await terminal.send("echo one\nsleep 1\necho three\n", LONG)
    prompt = f"sandbox:{sandbox.workdir}$ "
    assert output.text == f"echo one\none\n{prompt}sleep 1\n{prompt}echo three\nthree\n{prompt}"
    assert output.idle


async def test_a_command_can_be_typed_in_parts(terminal):
    await terminal.send("echo par", LONG)
    assert printed(await terminal.send("ts", LONG)) == []
    assert printed(await terminal.send("Enter", LONG)) == ["parts"]
    assert not (await terminal.send("echo 'open\n", LONG)).idle
    assert printed(await terminal.send("closed'\n", LONG)) == ["open", "closed"]


async def test_a_dead_shell_is_replaced_and_reported(terminal):
    for fatal in ["set -e; false\n", "exit\n", "kill -9 $$\n", "C-d"]:
        await terminal.send("word=lost\n", LONG)
        assert (await terminal.send(fatal, LONG)).restarted, fatal
        after = await terminal.send("echo alive $word\n", LONG)
        assert (printed(after), after.restarted) == (["alive"], False)


async def test_a_shell_starts_again_after_its_folder_is_gone(terminal):
    assert (await terminal.send('rmdir "$PWD"; exit\n', LONG)).restarted
    assert printed(await terminal.send("echo alive\n", LONG)) == ["alive"]


async def test_bad_bytes_are_replaced_and_split_characters_survive(terminal):
    assert printed(await terminal.send("printf '\\xff\\xfe\\x00ok\\n'\n", LONG)) == ["\ufffd\ufffd\ufffdok"]
    before = await see(terminal, "printf 'hal''f\\xe2\\x82'; read; printf '\\xac\\n'\n", "half")
    after = await terminal.send("\n", LONG)
    assert "€" in after.text
    assert "\ufffd" not in before + after.text


async def test_colours_are_kept_apart_and_other_sequences_dropped(terminal):
    output = await terminal.send("printf '\\033]0;title\\007\\033[31mred\\033[0m\\n10%%\\r99%%\\n'\n", LONG)
    assert printed(output) == ["red", "99%"]
    assert "\x1b[31mred\x1b[0m" in output.styled
    assert "\x1b]" not in output.styled


async def test_a_command_outlives_its_duration_and_is_collected_later(sandbox, terminal):
    assert not (await terminal.send("until [ -e go ]; do sleep 0.1; done; echo late\n", 0.2)).idle
    await sandbox.run("touch go", timeout_s=LONG)
    rest = await terminal.send("", LONG)
    assert rest.idle
    assert rest.text.startswith("late\n")


async def test_control_c_stops_an_endless_command_and_keeps_the_shell(terminal):
    # Python's own handler can miss an interrupt that comes just before the sleep.
    endless = "import signal as s, time; s.signal(s.SIGINT, s.SIG_DFL); print(6 * 7); time.sleep(999)"
    await see(terminal, f"word=kept; python3 -c '{endless}'\n", "42")
    stopped = await terminal.send("C-c", LONG)
    assert (stopped.idle, stopped.restarted) == (True, False)
    assert printed(await terminal.send("echo $word\n", LONG)) == ["kept"]


async def test_interactive_programs_get_only_what_was_typed(sandbox, terminal):
    await see(terminal, "PYTHON_BASIC_REPL=1 python3 -q\n", ">>> ")
    await see(terminal, "6 * 7\n", "42\n>>> ")
    assert (await terminal.send("C-d", LONG)).idle
    await see(terminal, "echo re''ady; cat > typed\n", "ready")
    await terminal.send("first\n\x10second\n", 0.05)
    assert (await terminal.send("C-d", LONG)).idle
    assert await sandbox.download("typed", 100) == b"first\n\x10second\n"


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
async def test_git_has_an_identity_and_waits_for_no_pager_or_editor(start):
    terminal = await (await start(git_identity=True)).open_terminal()
    await terminal.send("git init -q; echo 1 > a; git add a; git commit -qm First; git revert HEAD\n", LONG)
    await terminal.send("git -c user.name=Chosen commit -q --allow-empty -m Own\n", LONG)
    output = await terminal.send("git log --format='%an %s'; git var GIT_PAGER; git var GIT_EDITOR\n", LONG)
    assert printed(output) == ["Chosen Own", 'Agent Revert "First"', "Agent First", "cat", "true"]


async def test_lines_that_a_program_reads_do_not_hold_up_the_prompt(terminal):
    output = await terminal.send("read -r name\nAda\n", LONG)
    assert (printed(output), output.idle) == (["Ada"], True)
    assert printed(await terminal.send("echo hello $name\n", LONG)) == ["hello Ada"]


async def test_control_c_at_the_prompt_only_gives_a_new_one(sandbox, terminal):
    for _ in range(3):
        assert (await terminal.send("C-c", LONG)).text == f"^C\nsandbox:{sandbox.workdir}$ "


async def test_a_script_that_sets_the_prompt_does_not_hide_it(terminal):
    assert (await terminal.send("PS1='(venv) '; set -u\n", LONG)).idle
    assert (await terminal.send("echo hi\n", LONG)).text == "echo hi\nhi\n(venv) "


async def test_a_flood_keeps_its_start_and_end(terminal):
    output = await terminal.send(
        "echo st''art; head -c 20000000 /dev/zero | tr '\\0' x; echo; echo en''d\n", LONG
    )
    assert len(output.text) < MAX_READ_BYTES + 100
    assert (printed(output)[0], printed(output)[-1]) == ("start", "end")
    assert "bytes omitted" in output.text


async def test_an_endless_flood_can_be_stopped(terminal):
    await see(terminal, "yes\n", "y\ny\n")
    assert (await terminal.send("C-c", LONG)).idle
    assert printed(await terminal.send("echo calm\n", LONG)) == ["calm"]


async def test_a_cancelled_turn_leaves_the_terminal_usable(sandbox, terminal):
    turn = asyncio.create_task(terminal.send("touch began; until [ -e go ]; do sleep 0.1; done\n", LONG))
    await sandbox.run("until [ -e began ]; do sleep 0.1; done", timeout_s=LONG)
    turn.cancel()
    await asyncio.gather(turn, return_exceptions=True)
    await sandbox.run("touch go", timeout_s=LONG)
    assert (await terminal.send("", LONG)).idle
    assert printed(await terminal.send("echo next\n", LONG)) == ["next"]


async def test_two_rollouts_see_the_same_text_and_no_secret(start):
    async def rollout():
        terminal = await (await start()).open_terminal()
        keys = (
            "pwd; uname -n; echo ~\nenv | sort\nnosuchcommand\npython3 -c 'import os; print(os.getcwd())'\n"
        )
        return (await terminal.send(keys, LONG)).text

    first, second = await asyncio.gather(rollout(), rollout())
    assert first == second
    assert "PATH=" in first
    assert KEY not in first


async def test_closing_ends_a_turn_with_an_outage(sandbox, terminal):
    turn = asyncio.create_task(terminal.send("touch began; sleep 999\n", LONG))
    await sandbox.run("until [ -e began ]; do sleep 0.1; done", timeout_s=LONG)
    await sandbox.close()
    with pytest.raises(Outage):
        await turn
