"""Data that ships inside litellm, found without the seconds that importing it takes."""

from importlib.util import find_spec
from pathlib import Path


def litellm_folder() -> Path:
    spec = find_spec("litellm")
    assert spec and spec.origin
    return Path(spec.origin).parent
