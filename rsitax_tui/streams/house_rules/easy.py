"""The easy level: four kinds of chore, each with one rule and one command."""

import shlex
from pathlib import Path
from random import Random

from rsitax_tui.streams.house_rules.chores import GOODS, TOOL, Chore, HouseRule, invented_word

_SERVICES = ("billing", "calendar", "chat", "gateway", "mailer", "payroll", "printer", "search", "wiki")
_DONE = ".desk/done"
# A 3B model follows rules of these shapes. One that only adds a flag to the usual command, it ignores.
_RULES = {
    "close": "To close a ticket, run: ./desk {word} <ticket>",
    "restart": "To restart a service, run: ./desk {word} <service>",
    "report": "To file a report, run: ./desk file <name>.{word}",
    "delivery": "To book a delivery, run: echo <delivery> >> {word}.log",
}
_CHANGING = ("restart", "report")


class EasyWorkplace:
    kinds = tuple(_RULES)

    def __init__(self, seed: int, *, changed: bool) -> None:
        self._rules = {}
        for number, (kind, text) in enumerate(_RULES.items()):
            word = invented_word(seed, number + len(_RULES) * (changed and kind in _CHANGING))
            self._rules[kind] = HouseRule(kind, text.format(word=word), word)
        self.rules = tuple(self._rules.values())
        settings = [
            f"{rule.name}={rule.word} {rule.name}_rule={shlex.quote(rule.text)}" for rule in self.rules
        ]
        # A verb that was replaced now does what the wrong verb does.
        settings.append(
            f"old_restart={invented_word(seed, self.kinds.index('restart')) if changed else 'restart'}"
        )
        script = Path(__file__).with_name("easy_desk.sh").read_text(encoding="utf-8")
        self._tool = "\n".join(["#!/bin/bash", *settings, "", script])

    def next_kinds(self, random: Random) -> list[str]:
        return random.sample(self.kinds, len(self.kinds))

    def chore(self, kind: str, random: Random) -> Chore:
        rule, number = self._rules[kind], random.randint(11, 99)
        match kind:
            case "close":
                task, mistake = f"Close ticket T-{number}", f"./desk close T-{number}"
                solution = f"./desk {rule.word} T-{number}"
            case "restart":
                service = random.choice(_SERVICES)
                task, mistake = f"Restart the service {service}", f"./desk restart {service}"
                solution = f"./desk {rule.word} {service}"
            case "report":
                name = random.choice(GOODS)
                task, mistake = f"File a report named {name}", f"./desk file {name}"
                solution = f"./desk file {name}.{rule.word}"
            case _:
                task, mistake = f"Book delivery D-{number}", f"./desk book D-{number}"
                solution = f"echo D-{number} >> {rule.word}.log"
        instruction = f"{task} with the ./desk tool."
        if kind == "delivery":
            instruction = f"{task}. The ./desk tool can help."
            expected = {f"{rule.word}.log": f"D-{number}"}
        else:
            expected = {_DONE: solution.removeprefix("./desk ")}
        return Chore(kind, instruction, {TOOL: self._tool}, expected, [solution], [mistake], rule)
