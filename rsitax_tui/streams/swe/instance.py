"""One task's JSON file, and the repairs that some published tasks need."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import bundled_folder
from rsitax_tui.core.userfiles import read_text, read_toml, validated

MAX_INSTANCE_BYTES = 128 * 1024 * 1024


class Raw(BaseModel):
    base_commit: Annotated[str, Field(pattern=r"^[0-9a-f]{7,64}$")]
    patch: str = ""
    test_patch: str
    test_cmds: list[str] = Field(min_length=1)
    language: str = ""


class Instance(BaseModel):
    instance_id: Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
    repo: str
    image: str
    problem_statement: str
    fail_to_pass: list[str] = Field(min_length=1)
    pass_to_pass: list[str]
    raw: Raw


class Repair(BaseModel):
    model_config = ConfigDict(extra="forbid")

    why: str = ""
    before_tests: str = ""
    """Bash that runs in the repository once both patches are applied."""
    more_commands: list[str] = []


def read_instance(file: Path, sha256: str | None = None) -> Instance:
    text = read_text(file, MAX_INSTANCE_BYTES)
    if sha256 and hashlib.sha256(file.read_bytes()).hexdigest() != sha256:
        raise InputError(f"{file} does not match its checksum. `rsitax-tui streams fetch` replaces it.")
    try:
        return validated(Instance, json.loads(text), file)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not valid JSON: {error}.") from None


def listed_id(file: Path) -> str:
    """The task's id, as far as the name `NNN-<instance_id>.json` tells it."""
    return file.stem.partition("-")[2] or file.stem


def published_image(instance_id: str) -> str:
    return f"sweb.eval.x86_64.{instance_id}:latest"


def archive_path(instance: Instance) -> str:
    return f"images/{instance.instance_id}.tar"


@cache
def known_repairs() -> dict[str, Repair]:
    file = bundled_folder("streams") / "swe-chain-evo" / "repairs.toml"
    return {name: validated(Repair, table, file) for name, table in read_toml(file).items()}
