"""The keys of a `stream.toml`."""

from typing import Annotated, Literal, TypeAlias

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, model_validator

from rsitax_tui.core.text import lowered

MANIFEST = "stream.toml"

Format: TypeAlias = Literal["harbor", "swe-chain-evo"]
Name: TypeAlias = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Source(_Table):
    """One fixed revision of a git repository or of a Hugging Face dataset."""

    git: Annotated[str, Field(pattern=r"^[^-\s]")] | None = None
    dataset: Annotated[str, Field(pattern=r"^\w[\w.-]*/\w[\w.-]*$")] | None = None
    revision: Annotated[str, BeforeValidator(lowered)]
    size: str = ""
    """What the download takes, in words, for those who have not started it."""

    @model_validator(mode="after")
    def _pinned(self) -> "Source":
        if (self.git is None) == (self.dataset is None):
            raise ValueError("give either 'git' or 'dataset'")
        if len(self.revision) != 40 or self.revision.strip("0123456789abcdef"):
            raise ValueError("'revision' must be a full commit id of 40 digits, so that it cannot move")
        return self


class ChainTable(_Table):
    name: Name = "main"
    tasks: list[str] = Field(min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _nothing_of_the_stream(cls, table: object) -> object:
        for key in table if isinstance(table, dict) else ():
            if key in Manifest.model_fields and key not in cls.model_fields:
                raise ValueError(f"'{key}' belongs above the first [[chain]]")
        return table


class Manifest(_Table):
    name: Name | None = None
    description: str = ""
    chain_history: bool = False
    ordered: bool = False
    """A later task gives away the answers to earlier ones, so the tasks are never shuffled."""
    rules_change_at: int | None = Field(default=None, gt=1)
    """The position of the first task under changed rules. Learning curves mark it."""
    format: Annotated[Format, BeforeValidator(lowered)] = "harbor"
    notes: tuple[str, ...] = ()
    source: Source | None = None
    images: Source | None = None
    chain: list[ChainTable] = Field(min_length=1)
    sha256: dict[str, str] = {}
    """Checksums of fetched files, by file name."""

    @model_validator(mode="after")
    def _fetchable(self) -> "Manifest":
        if (self.rules_change_at or 0) > sum(len(chain.tasks) for chain in self.chain):
            raise ValueError("'rules_change_at' is past the last task")
        if self.images and (self.format == "harbor" or self.images.git):
            raise ValueError("[images] names the 'dataset' of archives for the format 'swe-chain-evo'")
        if self.source and self.source.dataset and self.format == "harbor":
            raise ValueError("Harbor tasks are fetched with 'git', not from a 'dataset'")
        return self
