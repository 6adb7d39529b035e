"""Whatever a model says, and however small its context, every method ends its update with a sound state."""

import asyncio
import json
from dataclasses import replace
from fnmatch import fnmatchcase
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rsitax_tui.core.chat import ContextOverflow
from rsitax_tui.methods import State
from tests.methods.fakes import FakeLab, calls, method, run_chain, says, window
from tests.methods.scripts import SOUND
from tests.support.methods import LEARNERS

TOOLS = ["submit", "read_file", "write_file", "edit_file", "search_files", "request_digests", "", "\ud800"]
KEYS = [
    "path",
    "content",
    "old",
    "new",
    "text",
    "offset",
    "edits",
    "requests",
    "action",
    "hypothesis",
    "digest",
]
VALUES = [
    None,
    -1,
    1e99,
    "",
    "$x {0}",
    "\x00\ud800",
    "harness.py",
    "skills/a/SKILL.md",
    "..",
    [],
    [{}],
    {"a": 1},
]


def babbler(luck, stage, sense):
    def reply(step):
        sound = SOUND.get(stage, "Fine.")
        sound = sound(step) if callable(sound) else sound
        sound = says(sound) if isinstance(sound, str) else sound
        if luck.random() < sense:
            return sound
        arguments = {key: luck.choice(VALUES) for key in luck.sample(KEYS, 6)}
        nonsense = luck.choice(
            [
                says(""),
                says("[/oops] ${x} {'a': " * luck.choice([1, 3_000])),
                says(json.dumps({"tool": luck.choice(TOOLS), "arguments": arguments})),
                replace(sound, cut_off=True),
                replace(sound, seconds=10_000),
                calls((luck.choice(TOOLS[:-1]), '{"cmd": "ls')),
                calls(*[(luck.choice(TOOLS[:-1]), arguments)] * luck.choice([1, 40])),
                None,
            ]
        )
        if nonsense is None:
            raise ContextOverflow
        return nonsense

    return reply


@pytest.mark.parametrize("name", LEARNERS)
@settings(max_examples=12)
@given(
    seed=st.integers(),
    sense=st.sampled_from([0, 0.3, 0.7]),
    small=st.booleans(),
    native=st.booleans(),
    relief=st.booleans(),
)
def test_a_method_survives_nonsense_and_replays_it_alike(name, seed, sense, small, native, relief):
    def run():
        luck, learner = Random(seed), method(name, relief=relief)
        replies = {stage.name: babbler(luck, stage.name, sense) for stage in learner.stages}
        lab = FakeLab(replies, lambda step: luck.random() < 0.5, native_tools=native, task_tokens=10**7)
        if small:
            lab.context_tokens, lab.output_tokens = 8_192, 2_048
        _, state = asyncio.run(run_chain(learner, lab, [0, 1] * 5, trace="x " * 4_000))
        assert {step.stage for step in lab.steps} <= {stage.name for stage in learner.stages}
        assert all(any(fnmatchcase(path, pattern) for pattern in learner.state_files) for path in state)
        assert all(text.encode().strip() for text in state.values())
        assert all(decision.reason.encode() for decision in lab.decisions)
        assert asyncio.run(lab.check_harness(state.get("harness.py", lab.seed_harness))) is None
        return state, lab.decisions, [step.receipts for step in lab.steps]

    assert run() == run()


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("solved", [True, False])
async def test_when_all_tasks_pass_or_all_proposals_are_empty_an_update_ends_and_says_why(name, solved):
    lab = FakeLab(reruns=lambda step: solved, task_tokens=10**7)
    learner = method(name, rollouts=12) if name == "gepa" else method(name)  # It spends any budget in full.
    assert await learner.update(window([solved] * 4), State(), lab) == State()
    assert len(lab.steps) <= 20
    assert lab.decisions[-1].verdict in ("rejected", "none")
    assert lab.decisions[-1].reason


@pytest.mark.parametrize("name", LEARNERS)
async def test_a_context_of_8192_tokens_still_lets_every_method_learn(name):
    def reruns(step):
        return {
            "solved": step.stage.startswith(("candidate_validation", "new_skill_validation", "child_")),
            "trace": "x " * 50_000,
        }

    replies = SOUND | {"note_update": "- Read the log first."}
    lab = FakeLab(replies, reruns, context_tokens=8_192, output_tokens=2_048, task_tokens=10**7)
    failures = window([0] * 4, trace="log " * 25_000, tokens=50_000)
    assert await method(name).update(failures, State(), lab)
