from rsitax_tui.ledger.comparison import compare
from rsitax_tui.ledger.curves import learning_curve, rule_changes
from rsitax_tui.reports.charts import report_charts
from rsitax_tui.reports.records import run_record
from tests.support.journals import write_learning_race, write_scored


def solved(blocks):
    return {block.name: (block.solved, block.tasks) for block in blocks}


def test_no_block_spans_a_change_of_the_rules(tmp_path):
    run = write_scored(tmp_path / "a.rsitax", "0011111" + "000011111", change_at=8, tax=50)
    blocks = learning_curve([run])
    assert rule_changes([run]) == [8]
    assert solved(blocks) == {"1–3": (1, 3), "4–7": (4, 4), "8–11": (0, 4), "12–16": (5, 5)}
    assert [block.tokens_per_task for block in blocks] == [100] * 4, "the tax is left out"


def test_chains_are_pooled_since_learning_starts_again_in_each(tmp_path):
    run = write_scored(tmp_path / "a.rsitax", "00001111" + "10001110", chains=(8, 8))
    assert solved(learning_curve([run])) == {"1–4": (1, 8), "5–8": (7, 8)}


def test_a_shorter_run_gets_the_blocks_of_the_longer_one_beside_it(tmp_path):
    short, long = (write_scored(tmp_path / f"{n}.rsitax", "1" * n) for n in (10, 24))
    blocks = learning_curve([short], beside=[long])
    assert solved(blocks) == {"1–6": (6, 6), "7–12": (4, 4), "13–18": (0, 0), "19–24": (0, 0)}


def test_the_oracle_and_the_change_are_marked_and_the_oracle_is_never_the_baseline(tmp_path):
    static, srn, _, oracle = write_learning_race(tmp_path)
    assert compare([oracle, srn, static]).baseline == 2
    accuracy, tokens, *_ = report_charts([oracle, srn, static])
    styles = {line.label: line.style for line in accuracy.lines}
    assert styles == {"Oracle": "oracle", "SRN": "first", "Static": "baseline"}
    assert accuracy.events == tokens.events == {32.5: "rules change"}
    assert [8 * share for _, share in accuracy.lines[1].points] == [3, 5, 6, 7, 3, 5]
    record = run_record(oracle)
    assert (record["oracle"], record["rules_change_at"]) == (True, [33])
    assert sum(block["tokens"] for block in record["learning_curve"]) == record["tokens"]["task"]
