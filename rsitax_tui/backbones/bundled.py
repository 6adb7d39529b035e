"""Data that ships inside litellm, read without the seconds that importing it takes."""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any


def litellm_folder() -> Path:
    spec = find_spec("litellm")
    assert spec and spec.origin
    return Path(spec.origin).parent


@cache
def model_table() -> dict[str, dict[str, Any]]:
    """Prices, limits and abilities, by model id."""
    table: dict[str, dict[str, Any]] = json.loads(
        (litellm_folder() / "model_prices_and_context_window_backup.json").read_bytes()
    )
    return table
