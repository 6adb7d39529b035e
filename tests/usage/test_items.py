"""Which skill, memory or instructions a tool call writes or opens."""

import json

import pytest

from rsitax_tui.usage.items import touch_of

WINDOWS = r"C:\Users\Ann Lee\.claude\projects\D--shop\memory\tips.md"
SKILL = ".agents/skills/lint/SKILL.md"


@pytest.mark.parametrize(
    ("tool", "arguments", "written", "opened"),
    [
        ("Edit", {"file_path": WINDOWS}, ["D--shop/tips.md"], []),
        ("Read", {"file_path": WINDOWS}, [], ["D--shop/tips.md"]),
        ("write", {"path": "docs/../AGENTS.md"}, ["/shop/AGENTS.md"], []),
        ("Write", {"file_path": "/shop/.claude/rules/go.md"}, ["/shop/.claude/rules/go.md"], []),
        ("Write", {"file_path": "/shop/.claude/skills/lint/scripts/run.py"}, ["lint"], []),
        ("Write", {"file_path": "/shop/README.md", "content": f"See CLAUDE.md and {SKILL}"}, [], []),
        ("Write", {"file_path": "/shop/src/skills/jump/index.ts"}, [], []),
        ("Write", {"file_path": "/home/ann/projects/kernel/memory/page.c"}, [], []),
        ("Write", {"file_path": "/shop/testdata/AGENTS.md"}, [], []),
        ("Write", {"file_path": "/shop/.claude/worktrees/fix/src/skills/jump/index.ts"}, [], []),
        ("Write", {"file_path": "/home/ann/.codex/worktrees/1/shop/.agents/skills/lint/a.py"}, ["lint"], []),
        ("Bash", {"command": f"cat {SKILL} > /tmp/copy"}, [], ["lint"]),
        ("Bash", {"command": f"cat >> AGENTS.md <<EOF\nSee {SKILL}\nEOF"}, ["/shop/AGENTS.md"], []),
        ("Bash", {"command": "cat > a.py <<'EOF'\nRULES='AGENTS.md'\nEOF"}, [], []),
        ("Bash", {"command": f"cat <<EOF >plan.md\nSee {SKILL}\nEOF\nrm CLAUDE.md"}, ["/shop/CLAUDE.md"], []),
        ("Bash", {"command": "ls .claude/skills/*/SKILL.md"}, [], []),
        ("shell", {"command": ["bash", "-lc", f"sed -i s/a/b/ {SKILL}"]}, ["lint"], []),
        ("exec", f'patch("*** Begin Patch\\n*** Add File: {SKILL}\\n+x")', ["lint"], []),
        ("Bash", {"command": 7}, [], []),
    ],
)
def test_what_a_tool_call_touches(tool, arguments, written, opened):
    touch = touch_of(tool, json.dumps(arguments).encode(), "/shop")
    names = [[item.name for item in items] for items in touch[:2]] if touch else [[], []]
    assert names == [written, opened]


@pytest.mark.parametrize(
    ("command", "works"),
    [
        ("npm test && echo x >> CLAUDE.md", True),
        ("cat >> CLAUDE.md <<'EOF'\nRun make; then test\nEOF\nmake 2>&1", True),
        ("cat >> CLAUDE.md <<'EOF'\nRun make; then test\nEOF\n", False),
        ("cd /shop && echo 'a; b && c' >> CLAUDE.md && cat CLAUDE.md", False),
        ("mkdir -p docs\nprintf x \\\n  > CLAUDE.md", False),
        ("F=CLAUDE.md; printf x >> $F", False),
    ],
)
def test_a_command_that_runs_more_than_the_write_also_works(command, works):
    touch = touch_of("Bash", json.dumps({"command": command}).encode(), "/shop")
    assert (len(touch.written), touch.also_works) == (1, works)


def test_a_patch_that_also_changes_code_also_works():
    patch = "*** Begin Patch\n*** Update File: AGENTS.md\n+a\n*** Update File: app.py\n+b\n*** End Patch"
    assert touch_of("apply_patch", json.dumps(patch).encode(), "/shop").also_works
