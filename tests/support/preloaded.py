"""Importing this does the slow part of starting a run."""

import importlib

from rsitax_tui.backbones.litellm_setup import load_litellm
from rsitax_tui.backbones.tokens import count_text

load_litellm()
count_text("warm")
importlib.import_module("rsitax_tui.backbones.real")
importlib.import_module("rsitax_tui.cli.headless")
importlib.import_module("tests.support.chaos")
