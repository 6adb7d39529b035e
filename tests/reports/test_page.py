"""How the HTML page opens."""

import re

from rsitax_tui.core.folders import recorded_runs
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.reports.render import render
from tests.support.journals import write_scored


def body(runs, **options):
    return render(runs, "html", **options).partition("<body>")[2]


def test_it_opens_with_one_verdict_and_the_tax_and_folds_the_other_verdicts():
    opening, _, rest = body([open_run(path) for path in recorded_runs()]).partition("<details")
    lead, tax = re.findall(r"<h3>(.*?)</h3>", opening)
    assert lead.startswith("Meta-Harness against Static") and "of 5 comparisons" in lead
    assert tax.startswith("The tax") and "210%" in opening
    assert rest.partition("</details>")[0].count("against Static") == 5


def test_the_opening_verdict_is_against_the_chosen_baseline():
    runs = [open_run(path) for path in recorded_runs()]
    page = body(runs, baseline=runs[1])
    assert re.search(r"<h3>(.*?) ·", page)[1] == "Meta-Harness against SRN" and "against Static" not in page


def test_it_says_simulated_once(tmp_path):
    runs = [
        write_scored(tmp_path / f"{seed}-{tax}.rsitax", "10" * 8, tax=tax, seed=seed)
        for seed in (0, 1)
        for tax in (0, 50)
    ]
    for page in (body(runs), body(runs[:2]), body(runs[1:2])):
        assert page.lower().count("simulated") == page.partition("</header>")[0].count("SIMULATED") == 1


def test_beside_real_runs_the_mark_names_the_simulated_one(tmp_path):
    real = write_scored(tmp_path / "a.rsitax", "1010", simulated=False, backbone="real")
    header = body([real, write_scored(tmp_path / "b.rsitax", "1010", tax=5)]).partition("</header>")[0]
    assert re.search(r"SRN[^<]*: SIMULATED", header)
