"""What `--agent` may name. It does not import pydantic, so that the launcher can list the agents at once."""

from pathlib import Path

from rsitax_tui.core.errors import InputError, suggestion
from rsitax_tui.core.folders import typed_path
from rsitax_tui.core.options import KIRA
from rsitax_tui.core.text import bare_name

_FOLDER = Path(__file__).with_name("descriptions")

NO_GEMINI = "Gemini CLI is not supported, since we cannot meter the API that it speaks."


def shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_FOLDER.glob("*.toml"))}


def source_of(typed: str) -> str:
    """What names this agent from any working directory: `kira`, a shipped name or an absolute path."""
    names = [KIRA, *shipped()]
    for name in names:
        if bare_name(typed) == bare_name(name):
            return name
    if bare_name(typed) in ("gemini", "geminicli"):
        raise InputError(f"{NO_GEMINI} OpenCode and pi can use a Gemini model.")
    path = typed_path(typed.strip())
    if path.suffix.lower() != ".toml" and not path.is_file():
        raise InputError(
            f"Unknown agent '{typed}'. {suggestion(typed, names)} For your own, give its .toml file."
        )
    return str(path.resolve())


def description_path(source: str) -> Path:
    return shipped().get(source) or Path(source)
