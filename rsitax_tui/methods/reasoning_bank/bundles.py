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

_prompts = Prompts(__file__)


class BankParameters(Parameters):
    items: int = Field(default=3, ge=1, description="Most memory items asked for from one task.")
    judge_temperature: float = Field(default=0, ge=0, le=2, description="Temperature of the judge.")
    extract_temperature: float = Field(default=1, ge=0, le=2, description="Temperature of the extraction.")
    judge_match: Literal["word", "substring"] = Field(
        default="word", description='How "success" must occur in the judge\'s reply. The original: substring.'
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
        pattern = r"(?<![^\W_])success(?![^\W_])" if parameters.judge_match == "word" else "success"
        status = "success" if re.search(pattern, verdict, re.IGNORECASE) else "fail"
        extract = "extract_compact" if compact else f"extract_{status}"
        items = await self._ask(self._extractor, extract, parameters.extract_temperature, status)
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


def memory_tokens(attempt: Attempt, parameters: BankParameters, lab: Lab) -> int:
    prompt = _PROMPT_TOKENS + lab.count_tokens(attempt.task.instruction) + lab.count_tokens(attempt.trace)
    return 2 * min(prompt, lab.context_tokens) + parameters.items * _TOKENS_PER_ITEM


def _paragraphs(text: str) -> tuple[str, ...]:
    return tuple(text.strip().split("\n\n")) if text.strip() else ()
