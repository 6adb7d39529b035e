"""The hard level: upkeep of a catalog, under rules that interact.

A pile of memos states most of them. The unwritten ones are told only when work is rejected.
"""

import json
import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random

from rsitax_tui.streams.house_rules.chores import GOODS, TOOL, Chore, HouseRule, invented_word
from rsitax_tui.streams.house_rules.hard_clerk import lines_of

_LEDGER = "ledger.txt"
_CLERK = ".desk/clerk.py"
_AUDITED_FOLDERS = ("catalog/*", "archive/**/*")
_CATALOG_ITEMS = 8
_STEPS_IN_CENTS = (20, 25, 50)
_RULES = {
    "hand-in": "Finished work is handed in with `./desk {word}`. That can be done only once.",
    "naming": "A new item's file is catalog/{word}-NAME.txt, laid out like the other items' files.",
    "rounding": "Every price that is set or changed is rounded up to a multiple of {step} cents. "
    "Items with `line: {word}` are the exception: their prices are rounded to the nearest cent.",
    "archive": "Before an item's price changes, its file is copied to archive/NAME.{word}.",
    "retiring": "An item that is no longer sold is never deleted. Its file moves to archive/{word}/NAME.txt.",
    "ledger": "Each change to an item adds the line `{word} NAME {columns}` to ledger.txt, with prices "
    "such as 4.50. A new item's OLD price and a retired item's NEW price are 0.00.",
    "sign-off": "When an item's price rises by more than {limit}%, measured after rounding, its ledger line "
    "ends with the word {word}. New items and price cuts never get it.",
    "draft": "Items with `status: {word}` are drafts. They get no ledger line and nothing in archive/, and "
    "a draft that is no longer sold is deleted. Their prices are still rounded.",
}
_UNWRITTEN_RULES = {
    "price-rise": "When a live item's price rises, its file in catalog/ gains the line `{word}: OLD`, with "
    "the price before the rise.",
    "price-cut": "When a live item's price is cut, its name is added as a line to archive/{word}.txt.",
    "new-item": "A new item's file has one line that older items' files lack: `shelf: {word}`.",
    "retired-status": "When a retired item's file moves to archive/, its `status: live` becomes "
    "`status: {word}`.",
}
_CHANGING = ("archive", "ledger", "sign-off", "price-rise")
_EDITIONS = 3
_OTHER_MEMOS = (
    "The {goods} are counted on the last working day of each month, by two people.",
    "Deliveries of {goods} go to the side door. Keep the delivery note with the crate.",
    "Customers may return {goods} within 30 days if they have the receipt.",
    "The supplier of {goods} is closed in August, so order in July.",
    "Damaged {goods} go on the red shelf until the supplier has seen them.",
    "Quotes for more than 100 {goods} are valid for two weeks.",
)


@dataclass(frozen=True)
class _Item:
    name: str
    status: str
    line: str
    cents: int

    def text(self, cents: int | None = None) -> str:
        price = _price(self.cents if cents is None else cents)
        return f"name: {self.name}\nstatus: {self.status}\nline: {self.line}\nprice: {price}\n"


@dataclass
class _Work:
    """The audited files as a chore must leave them, and the rules that decide each new line."""

    files: dict[str, str]
    rules: dict[str, list[str]] = field(default_factory=dict)

    def write(self, path: str, text: str, *rules: str) -> None:
        self.files[path] = text
        for line in lines_of(path, text):
            self.rules.setdefault(line, list(rules))


class HardWorkplace:
    kinds = ("raise", "raise-exempt", "raise-draft", "cut", "add", "retire", "retire-draft")

    def __init__(self, seed: int, *, changed: bool) -> None:
        random = Random(f"house-rules/conventions/{seed}")
        self._step, self._limit = random.choice(_STEPS_IN_CENTS), random.randint(8, 15)
        self._columns = random.choice(("OLD NEW", "NEW OLD"))
        # Edition 0 was replaced before the stream begins, so its memos are there only to mislead.
        editions = [self._edition(seed, number) for number in range(_EDITIONS if changed else 2)]
        self._rules = {name: rule for edition in editions for name, rule in edition.items()}
        self._rules |= _unwritten_rules(seed, changed=changed)
        self._word = {name: rule.word for name, rule in self._rules.items()}
        self.rules = tuple(self._rules[name] for name in _RULES | _UNWRITTEN_RULES)
        self._memos = _memos(editions, random)
        self._order = random.sample(self.kinds, len(self.kinds))
        self._programs = {
            TOOL: "#!/usr/bin/env python3\n" + Path(__file__).with_name("hard_desk.py").read_text("utf-8"),
            _CLERK: Path(__file__).with_name("hard_clerk.py").read_text("utf-8"),
        }

    def _edition(self, seed: int, edition: int) -> dict[str, HouseRule]:
        rules = {}
        for number, (name, text) in enumerate(_RULES.items()):
            if edition == 1 or name in _CHANGING:
                word = invented_word(seed, edition * len(_RULES) + number)
                stated = text.format(word=word, step=self._step, limit=self._limit, columns=self._columns)
                rules[name] = HouseRule(name, stated, word)
        return rules

    def next_kinds(self, random: Random) -> list[str]:
        """Always in one order, so that any six chores in a row meet three unwritten rules at least."""
        return list(self._order)

    def chore(self, kind: str, random: Random) -> Chore:
        item, *others = self._items(kind, random)
        path, present = self._path(item), others if kind == "add" else [item, *others]
        before = {self._path(each): each.text() for each in present} | {
            _LEDGER: "# One line for each change\n"
        }
        work = _Work(dict(before))
        if kind == "add":
            instruction = (
                f"Add {item.name} to the catalog: live, in the standard line, at {_price(item.cents)}."
            )
            cents = self._rounded(item, 100)
            work.write(path, item.text(cents), "naming", "rounding")
            self._log(work, item, 0, cents)
        elif kind.startswith("retire"):
            instruction = f"We no longer sell {item.name}. Take the item out of the catalog."
            del work.files[path]
            if item.status == "live":
                work.write(self._retired_path(item), item.text(), "retiring")
                self._log(work, item, item.cents, 0)
        else:
            change = random.randint(self._limit - 5, self._limit + 5) * (-1 if kind == "cut" else 1)
            verb = "Cut" if kind == "cut" else "Raise"
            instruction = f"{verb} the price of {item.name} in the catalog by {abs(change)}%."
            cents = self._rounded(item, 100 + change)
            work.write(path, item.text(cents), "rounding")
            if item.status == "live":
                work.write(f"archive/{item.name}.{self._word['archive']}", item.text(), "archive")
                self._log(work, item, item.cents, cents)
        if item.status == "live":
            # The mistake is to keep every memo, and no more.
            careless = dict(work.files)
            rule = self._keep_unwritten_rule(work, kind, item)
        else:
            # The usual way happens to suit a draft. The mistake here is to apply a rule that does not hold.
            careless = {**work.files, f"archive/{item.name}.txt": item.text()}
            rule = "draft"
        hand_in, receipt = f"./desk {self._word['hand-in']}", f"accepted {random.getrandbits(64):016x}"
        audit = self._audit(before, work, receipt)
        return Chore(
            kind=kind.partition("-")[0],
            instruction=f"{instruction} Then hand the work in with the ./desk tool.",
            files={**before, **self._memos, **self._programs},
            expected={
                **dict.fromkeys(_AUDITED_FOLDERS, ""),
                **work.files,
                ".desk/receipt": receipt,
            },
            solution=[*_commands(before, work.files), hand_in],
            mistake=[*_commands(before, careless), hand_in],
            rule=self._rules[rule],
            start_up=f"python3 -I {_CLERK} <<'AUDIT'\n{audit}\nAUDIT",
        )

    def _keep_unwritten_rule(self, work: _Work, kind: str, item: _Item) -> str:
        """Each chore on a live item falls under one. Returns its name."""
        path, word = self._path(item), self._word
        match kind:
            case "add":
                rule, text = "new-item", f"{work.files[path]}shelf: {word['new-item']}\n"
            case "cut":
                rule, path, text = "price-cut", f"archive/{word['price-cut']}.txt", f"{item.name}\n"
            case "retire":
                rule, path = "retired-status", self._retired_path(item)
                text = replace(item, status=word[rule]).text()
            case _:
                rule, text = "price-rise", f"{work.files[path]}{word['price-rise']}: {_price(item.cents)}\n"
        work.write(path, text, rule)
        return rule

    def _items(self, kind: str, random: Random) -> list[_Item]:
        """The first is the one that the chore is about. Some others are exceptions too, as a disguise."""
        items = []
        for number, name in enumerate(random.sample(GOODS, _CATALOG_ITEMS)):
            draft = random.random() < 0.25 if number else kind.endswith("draft")
            exempt = random.random() < 0.25 if number else kind.endswith("exempt")
            status = self._word["draft"] if draft else "live"
            line = self._word["rounding"] if exempt else "standard"
            # With whole units, a change by a whole percentage never lands on half a cent. From 20 units
            # on, rounding never undoes the smallest cut.
            cents = random.randint(20, 90) * 100 + (
                random.randint(1, 99) if kind == "add" and not number else 0
            )
            items.append(_Item(name, status, line, cents))
        return items

    def _path(self, item: _Item) -> str:
        return f"catalog/{self._word['naming']}-{item.name}.txt"

    def _retired_path(self, item: _Item) -> str:
        return f"archive/{self._word['retiring']}/{item.name}.txt"

    def _rounded(self, item: _Item, percent: int) -> int:
        cents = item.cents * percent // 100
        return cents if item.line != "standard" else -(-cents // self._step) * self._step

    def _log(self, work: _Work, item: _Item, old: int, new: int) -> None:
        prices = self._columns.replace("OLD", _price(old)).replace("NEW", _price(new))
        line, rules = f"{self._word['ledger']} {item.name} {prices}", ["ledger"]
        if old and new > old:
            rules.append("sign-off")
            if new * 100 > old * (100 + self._limit):
                line += f" {self._word['sign-off']}"
        work.write(_LEDGER, f"{work.files[_LEDGER]}{line}\n", *rules)

    def _audit(self, before: dict[str, str], work: _Work, receipt: str) -> str:
        """What the clerk checks the work against, and which rules it cites for each fault."""
        removed = before.keys() - work.files.keys()
        audit = {
            "verb": self._word["hand-in"],
            "verb_rule": self._cited("hand-in"),
            "files": [*_AUDITED_FOLDERS, _LEDGER],
            "required": {
                line: [self._cited(name) for name in work.rules.get(line, [])]
                for path, text in work.files.items()
                for line in lines_of(path, text)
            },
            "extra": [self._cited("draft"), self._cited("retiring" if removed else "archive")],
            "receipt": receipt,
        }
        return json.dumps(audit)

    def _cited(self, name: str) -> str:
        rule = self._rules[name].text
        memos = (f"{path}: {text.strip()}" for path, text in self._memos.items() if rule in text)
        return next(memos, f"A standing rule that is in no memo: {rule}")


def _unwritten_rules(seed: int, *, changed: bool) -> dict[str, HouseRule]:
    rules = {}
    for number, (name, text) in enumerate(_UNWRITTEN_RULES.items(), start=_EDITIONS * len(_RULES)):
        word = invented_word(seed, number + len(_UNWRITTEN_RULES) * (changed and name in _CHANGING))
        rules[name] = HouseRule(name, text.format(word=word), word)
    return rules


def _memos(editions: list[dict[str, HouseRule]], random: Random) -> dict[str, str]:
    """Oldest first. Each edition's rules are mixed with memos that do not matter."""
    texts: list[str] = []
    numbers: dict[str, int] = {}
    for edition in editions:
        others = [text.format(goods=random.choice(GOODS)) for text in _OTHER_MEMOS * 2]
        memos: list[HouseRule | str] = [*edition.values(), *others]
        for memo in random.sample(memos, len(memos)):
            if isinstance(memo, str):
                texts.append(memo)
            else:
                replaces = f" This replaces memo {numbers[memo.name]}." if memo.name in numbers else ""
                texts.append(memo.text + replaces)
                numbers[memo.name] = len(texts)
    return {f"memos/{number:02}.md": f"Memo {number}. {text}\n" for number, text in enumerate(texts, 1)}


def _commands(before: dict[str, str], after: dict[str, str]) -> list[str]:
    """Shell commands that turn the files `before` into the files `after`."""
    commands = [f"rm {path}" for path in before if path not in after]
    for path, text in after.items():
        if text != before.get(path):
            folder = [f"mkdir -p {Path(path).parent}"] if path.startswith("archive/") else []
            commands += [*folder, f"printf '%s\\n' {shlex.join(text.splitlines())} > {path}"]
    return commands


def _price(cents: int) -> str:
    return f"{cents // 100}.{cents % 100:02}"
