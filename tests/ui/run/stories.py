"""Run files written by hand, so that what the screen shows of them never changes."""

import contextlib
import json

from rsitax_tui.core.categories import Category
from rsitax_tui.core.chat import Price, Usage
from rsitax_tui.journal import events
from rsitax_tui.journal.events import Spend
from rsitax_tui.ledger.pricing import spend_of
from tests.support.journals import SEED_HARNESS, RunFile

NAMES = [
    *("count-errors", "raise-timeout", "sum-invoices", "prune-backups"),
    *("merge-hosts", "failed-logins", "lock-folder", "trace-order"),
    *("load-stock", "pack-release", "find-dupes", "fix-perms"),
]
PRICE = Price(input=0.3, output=1.2)
TURNS = [
    ("I need to see what is here.", "ls -R logs\n", "logs:\n\x1b[34mold\x1b[0m  app.log  app.log.1.gz"),
    ("The order may depend on the locale.", "sort -u hosts.txt\n", "\n".join(f"db-{n}" for n in range(12))),
    ("Compare with what is asked for.", "diff out.txt expected.txt\n", ""),
]
SKILL_STAGES = {
    "validation": Category.VERIFY,
    "skill_proposal": Category.EXPLORE,
    "skill_writing": Category.WRITE,
}
NOTE = "# Lessons\n\n- Read the rotated logs too.\n- Sort in the default locale before comparing.\n"
REVISED_NOTE = NOTE.replace("default", "C") + "- Never edit a generated file.\n"


class Story(RunFile):
    """Its agent uses the real tools, and its rollouts take a turn each of TURNS."""

    def talk(self, step, tokens, *, turns=1, text=None, purpose="agent"):
        if purpose != "agent":
            return super().talk(step, tokens, text="Add a skill on sorting.", purpose=purpose)
        spend, before = Spend(), {}
        for number in range(turns):
            thought, typed, shown = TURNS[number % len(TURNS)]
            usage = Usage(input=tokens // turns - 100, output=100)
            call = self.send(step, usage.input, shown if number else "Do it.", **before)
            arguments = json.dumps({"analysis": thought, "commands": [{"keystrokes": typed}]})
            tool = {"id": "1", "function": {"name": "execute_commands", "arguments": arguments}}
            reply = self.writer.put_json({"role": "assistant", "content": "", "tool_calls": [tool]})
            self.writer.append(events.CallEnded(step=step, call=call, usage=usage, reply=reply))
            output = self.writer.put_text(f"{typed}{text or shown}\nsandbox:/app$ ")
            self.writer.append(
                events.TerminalUsed(step=step, keystrokes=self.writer.put_text(typed), output=output)
            )
            before = {"base": call, "keep": 2 * number + 1, "add": (reply,)}
            spend += spend_of(usage, self.price)
        return spend

    def window(self, outcomes, carries=()):
        self.tasks(outcomes, 12_000, turns=3, carries=carries)

    def draft(self, name, files, summary=""):
        artifact = self.artifact(name)
        self.ask("skill_proposal", artifact, 9_000, thread=f"{name} proposal")
        self.ask("skill_proposal", artifact, 3_000, thread=f"{name} proposal")
        self.ask("skill_writing", artifact, 3_000)
        self.offer(artifact, files, summary)
        return artifact

    def offer(self, artifact, files, summary=""):
        state = self.writer.put_state(self.state.with_files(files))
        self.say(
            events.ArtifactProposed(
                artifact=artifact, state=state, summary=summary, update=self.update_number
            )
        )

    def validate(self, artifact, outcomes, stage="validation"):
        for back, outcome in zip((3, 2, 1, 0), outcomes, strict=False):
            solved, position = outcome == "1", self.position - back
            self.rerun(stage, artifact, 21_000, position=position, thread=artifact, solved=solved, turns=3)

    def decide(self, artifact, verdict, reason, files=None, **facts):
        update = self.update_number
        self.say(
            events.Decided(update=update, artifact=artifact, verdict=verdict, reason=reason, facts=facts)
        )
        self.state = self.state.with_files(files or {})

    def start_rerun(self, artifact, position, turns=2):
        """Leaves it waiting for a reply."""
        fields = {"artifact": artifact, "position": position, "thread": artifact, "thread_size": 4}
        step = self.start("validation", "rollout", **fields)
        self.talk(step, 6_000, turns=turns)
        self.call = self.send(step, 3_000)
        return step

    def begin_update(self):
        """Leaves it under way."""
        self.updates += 1
        self.update_number, self.place = self.updates, 2 * self.position + 1
        self.say(events.UpdateStarted(update=self.updates, after=self.position, chain=self.chain))


def skill(name, advice):
    return {f"{name}/SKILL.md": f"---\nname: {name}\ndescription: {advice}\n---\n\n{advice}\n"}


def _skills_to_second_update(path, **options):
    rules = [("proposal_free_search", "diagnostic"), ("early_stop", "relief")]
    settings = {"method": "EvoSkill", "learns": "skills", "stages": SKILL_STAGES, "price": PRICE, **options}
    story = Story(path, (12,), names=NAMES, rules=rules, method_parameters={"support": 4}, **settings)
    story.window("1001")
    with story.update():
        files = skill("rotated-logs", "Read the compressed logs too.")
        first = story.draft("rotated-logs", files, "Read every log.")
        story.validate(first, "1101")
        story.decide(first, "deployed", "Passed 3/4 against 2/4.", files, passed=3, pass_rate=0.75)
        rows = ({"program": "rotated-logs", "passed": 3}, {"program": "base", "passed": 2})
        story.say(events.TableShown(chain="main", title="frontier", rows=rows))
    story.window("01", [first])
    story.task(False, 12_000, turns=3, carries=[first], error="The verifier wrote no reward.")
    story.task(True, 30_000, turns=3, carries=[first], text="order 4711 was shipped twice")
    return story, first


def skills(path, **options):
    """Finished: one skill that was used, and one that was rejected."""
    story, first = _skills_to_second_update(path, **options)
    with story:
        with story.update():
            second = story.draft("sort-locale", skill("sort-locale", "Set LC_ALL=C before sort."))
            story.validate(second, "0001")
            story.flag("early_stop", [f"step/{story._keys}"])
            story.decide(second, "rejected", "Passed 1/4 against 3/4.")
        story.window("1110", [first])
    return story


@contextlib.contextmanager
def skills_under_way(path, **options):
    """Live, in its second update, with two re-runs waiting for replies."""
    story, _ = _skills_to_second_update(path, **options)
    story.begin_update()
    story.candidate = story.draft("sort-locale", skill("sort-locale", "Set LC_ALL=C before sort."))
    story.validate(story.candidate, "1")
    story.reruns = [story.start_rerun(story.candidate, 6), story.start_rerun(story.candidate, 7, turns=1)]
    with story:
        yield story


def notes(path):
    stages = {"note_update": Category.WRITE}
    options = {"method": "SRN", "learns": "note", "method_parameters": {"note_tokens": 2048, "support": 4}}
    with Story(path, (12,), names=NAMES, stages=stages, **options) as story:
        story.window("1001")
        for number, (text, size) in enumerate([(NOTE, 310), (REVISED_NOTE, 412)], start=1):
            with story.update():
                note, files = story.artifact(f"note {number}"), {"note.md": text}
                story.ask("note_update", note, 1_500)
                story.offer(note, files)
                story.decide(
                    note, "deployed", "Rewritten from 2 failed tasks.", files, tokens=size, limit=2048
                )
            story.window("1101", [note])
    return story


def memories(path):
    stages = {"judgment": Category.EXPLORE, "extraction": Category.WRITE}
    options = {"method": "ReasoningBank", "learns": "memories", "stages": stages}
    with Story(path, (4,), window=1, names=NAMES, **options) as story:
        stored = []
        for number, title in enumerate(["Read all logs", "Check twice", "Quote paths", "Keep backups"], 1):
            story.window("01"[number % 2], stored[:1])
            with story.update():
                memory, files = story.artifact(f"memory {number}"), {f"memories/{number}.md": title}
                story.ask("judgment", memory, 900)
                story.ask("extraction", memory, 1_200)
                story.offer(memory, files, title)
                story.decide(memory, "deployed", "Stored.", files)
                stored.append(memory)
    return story


def harnesses(path):
    edited = SEED_HARNESS.replace("return None", 'self.send("set -e")  # Fail early.\n        return 0')
    with Story(path, (12,), names=NAMES) as story:
        story.window("1001")
        with story.update():
            harness, files = story.artifact("harness 1"), {"harness.py": edited}
            story.ask("proposal_analysis", harness, 20_000)
            story.ask("proposal_edit", harness, 8_000)
            story.ask("proposal_other", harness, 500)
            story.offer(harness, files, "Stop at the first error.")
            story.validate(harness, "1111", "candidate_validation")
            story.decide(harness, "deployed", "Passed 4/4 against 2/4.", files)
        story.window("1101", [harness])
        with story.update(skipped="A forecast of 112,500 tokens would take the tax past the cap."):
            pass
        story.window("0111", [harness])
    return story


def static(path):
    with Story(path, (12,), window=0, method="Static", names=NAMES, price=PRICE) as story:
        story.window("100101001010")
    return story
