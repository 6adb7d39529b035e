"""A bundle of memory items: its file, and how it is written from a trajectory."""

import re
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from rsitax_tui.methods import Artifact, Attempt, Category, Conversation, Lab, Parameters, Stage
from rsitax_tui.methods.toolkit import front_matter
from rsitax_tui.methods.toolkit.prompts import Prompts, Shorten, ask_fitted, plain_text, why_unusable

JUDGMENT = Stage("judgment", Category.EXPLORE)
EXTRACTION = Stage("extraction", Category.WRITE)

_PROMPT_TOKENS = 250
_TOKENS_PER_ITEM = 120
_COMPACT_REPLY_TOKENS = 120

_VERDICT = r"(?:(success)|fail(?:ure|ed)?|unsuccessful|(?:not|no|n't) (?:an? )?success)(?![^\W_])"
# The most certain first: a labelled verdict, a line of its own, the reply's opening, the last one named.
_PLACES_OF_A_VERDICT = (
    rf"\b(?:verdict|answer|status|result|judge?ment)\b[\s*_]*(?::|is\b)[\W_]*{_VERDICT}",
    rf"(?m)^[^\w\n]*_*{_VERDICT}[^\w\n]*_*$",
    rf"\A[\W_]*{_VERDICT}(?! \w)",
    rf"(?:(?<![^\W_])|(?=n't)){_VERDICT}",
)
_FIRST_ITEM = re.compile(r"^[#* \t]*(?:Memory Item|Title)\b", re.IGNORECASE | re.MULTILINE)
_READ_AS_FAILURE = (
    'A verdict of failure that mentioned "success" was read as a failure. ReasoningBank\'s own code would '
    "take it for a success."
)

_prompts = Prompts(__file__)


class BankParameters(Parameters):
    items: int = Field(default=3, ge=1, description="Most memory items asked for from one task.")
    judge_temperature: float = Field(default=0, ge=0, le=2, description="Temperature of the judge.")
    extract_temperature: float = Field(default=1, ge=0, le=2, description="Temperature of the extraction.")
    judge_match: Literal["word", "substring"] = Field(
        default="word",
        description='Read the judge\'s verdict, or take "success" anywhere, as the original does.',
    )
    empty_retries: int = Field(default=1, ge=0, description="Times that an empty reply is asked for again.")
    embed_tokens: int = Field(default=2_048, ge=64, description="Tokens of an instruction that are embedded.")
    lazy_memory: bool = Field(
        default=False, description="Relief: judge and extract a trajectory only when it is first retrieved."
    )


@dataclass(frozen=True)
class Bundle:
    task_id: str
    query: str
    status: str
    memory_items: tuple[str, ...]

    @classmethod
    def from_file(cls, path: str, text: str) -> "Bundle":
        """A file with no front matter, as a person may write one, is its own query."""
        header, body = front_matter.split(text)
        fields = front_matter.fields_of(header)
        query = fields.get("query", "").strip() or body
        return cls(fields.get("task_id", path), query, fields.get("status", "given"), _paragraphs(body))

    @property
    def text(self) -> str:
        return "\n\n".join(self.memory_items)

    @property
    def title(self) -> str:
        titled = re.search(r"\bTitle\b[*:\s]*(\S.*)", self.text)
        return (titled[1] if titled else self.text.partition("\n")[0]).strip("#* ")[:100]

    def as_file(self) -> str:
        fields = {"task_id": self.task_id, "status": self.status, "query": self.query}
        return front_matter.joined(fields, self.text + "\n")


class MemoryWriter:
    """Judges one attempt, and extracts its bundle. Neither call is told the verifier's outcome."""

    def __init__(self, lab: Lab, artifact: Artifact, attempt: Attempt, parameters: BankParameters) -> None:
        self._lab = lab
        self._attempt = attempt
        self._parameters = parameters
        self._judge = lab.conversation(JUDGMENT, artifact)
        self._extractor = lab.conversation(EXTRACTION, artifact)
        self.receipts = [self._judge.receipt, self._extractor.receipt]
        self.problem = ""
        """What was wrong with the latest reply, if anything."""

    async def run(self) -> Bundle | None:
        parameters, task = self._parameters, self._attempt.task
        compact = self._lab.compact
        judge = "judge_compact" if compact else "judge"
        if not (verdict := await self._ask(self._judge, judge, parameters.judge_temperature)):
            return None
        as_original = "success" if "success" in verdict.lower() else "fail"
        status = verdict_in(verdict) if parameters.judge_match == "word" else as_original
        if status != as_original:
            self._lab.depart(_READ_AS_FAILURE)
        extract = "extract_compact" if compact else f"extract_{status}"
        items = await self._ask(self._extractor, extract, parameters.extract_temperature, status)
        items = items_in(items)
        return Bundle(task.name, task.instruction, status, _paragraphs(items)) if items else None

    async def _ask(
        self, conversation: Conversation, prompt: str, temperature: float, status: str = ""
    ) -> str:
        instruction, trace = self._attempt.task.instruction.strip(), self._attempt.trace
        item_format = _prompts("item_format", items=self._parameters.items)

        def draft(cut: Shorten) -> str:
            texts = {"instruction": cut(instruction), "trace": cut(trace)}
            return _prompts(prompt, **texts, item_format=item_format, status=status)

        output_tokens = _COMPACT_REPLY_TOKENS if self._lab.compact else None

        for _ in range(1 + self._parameters.empty_retries):
            reply = await ask_fitted(
                self._lab,
                conversation,
                draft,
                temperature=temperature,
                squeeze_output=True,
                output_tokens=output_tokens,
            )
            text = plain_text(reply, self._lab)
            self.problem = "" if text and reply and not reply.cut_off else why_unusable(reply, "text")
            if text or reply is None:
                return text
        return ""


def verdict_in(reply: str) -> str:
    """A judge that explains itself names both verdicts, as in "Fail: it only claimed success"."""
    for place in _PLACES_OF_A_VERDICT:
        if found := re.findall(place, reply, re.IGNORECASE):
            return "success" if found[-1] else "fail"
    return "fail"


def items_in(reply: str) -> str:
    """Without what comes before the first item, and without a fence around the items or what follows it."""
    if not (first := _FIRST_ITEM.search(reply)):
        return reply
    preamble, items = reply[: first.start()], reply[first.start() :]
    if preamble.count("```") % 2:
        # The first fence of the items opened in the preamble. Any others wrap one item each.
        items = items.rpartition("\n```")[0] or items
        items = re.sub(r"\n```\s*```\w*\n(?=[#*])", "\n\n", items)
    return items.strip()


def memory_tokens(attempt: Attempt, parameters: BankParameters, lab: Lab) -> int:
    prompt = _PROMPT_TOKENS + lab.count_tokens(attempt.task.instruction) + lab.count_tokens(attempt.trace)
    return 2 * min(prompt, lab.context_tokens) + parameters.items * _TOKENS_PER_ITEM


def _paragraphs(text: str) -> tuple[str, ...]:
    return tuple(text.strip().split("\n\n")) if text.strip() else ()
