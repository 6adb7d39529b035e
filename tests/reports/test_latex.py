"""LaTeX that compiles, and keeps every row on the page."""

import shutil
import subprocess

import pytest

from rsitax_tui.reports.latex import as_latex, latex_table
from rsitax_tui.reports.render import render
from rsitax_tui.reports.tables import Report, Table
from tests.support.journals import HOSTILE, write_scored

NAMES = [
    r"a_b & 50% $x^2$ #1 {y} ~\par",
    '[x] *"q" <a>|b `t` --',
    "Łódź čeština 中 🙂 ą «a»",
    HOSTILE,
    "x" * 90,
]
DOCUMENT = r"\documentclass{article}\usepackage{booktabs,graphicx,longtable}\begin{document}%s\end{document}"


def test_accented_letters_are_typeset_and_not_named():
    assert r"Łód\'{z} \v{c}e\v{s}tina" in as_latex(Report("", [], ["Łódź čeština"]))


def test_a_few_rows_of_long_text_go_on_over_pages():
    table = Table("Updates", ["why"], [["a long reason " * 10]] * 12)
    assert "longtable" in latex_table(table) and "\\clearpage" in as_latex(Report("", [table]))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdfLaTeX")
def test_a_report_with_awkward_names_compiles_and_nothing_overflows(tmp_path):
    runs = [
        write_scored(tmp_path / f"{number}.rsitax", "1101" * 12, tax=9 * number, method=name)
        for number, name in enumerate(["Static", *NAMES])
    ]
    reports = "\n" + render(runs, "latex") + render(runs[1:2], "latex")
    (tmp_path / "paper.tex").write_text(DOCUMENT % reports, encoding="utf-8")
    command = ["pdflatex", "-no-shell-escape", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout and "too large" not in done.stdout
