"""Time and memory along a simulated stream: python -m tests.benchmarks.long_stream [TASKS] [METHOD]"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from rsitax_tui.core.folders import bundled_folder
from tests.support.runs import spawn


def repeat_terminal_mini(folder, tasks):
    originals = sorted((bundled_folder("streams") / "terminal-mini/tasks").iterdir())
    for number, original in enumerate(islice(cycle(originals), tasks)):
        manifest = shutil.copytree(original, folder / f"{number:05}-{original.name}") / "task.toml"
        manifest.write_text(re.sub(r'(?m)^(name = ".*)"$', rf'\1-{number}"', manifest.read_text()))


def main(tasks="1000", method="srn"):
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["RSITAX_HOME"] = scratch
        repeat_terminal_mini(Path(scratch, "tasks"), int(tasks))
        began = time.perf_counter()
        run = spawn("run", "--stream", f"{scratch}/tasks", "--method", method, stdout=subprocess.DEVNULL)
        for line in run.stderr:
            if (done := re.match(r"\[(\d+)/", line)) and int(done[1]) % (int(tasks) // 5) == 0:
                kilobytes = subprocess.run(
                    ["ps", "-o", "rss=", "-p", str(run.pid)], capture_output=True
                ).stdout
                print(
                    f"{done[1]} tasks: {time.perf_counter() - began:.0f} s, {int(kilobytes) / 1024:.0f} MiB",
                    flush=True,
                )
        assert run.wait() == 0
        print(f"run file: {next(Path(scratch).rglob('*.rsitax')).stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
