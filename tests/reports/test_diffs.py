from hypothesis import given
from hypothesis import strategies as st

from rsitax_tui.journal.reader import Journal
from rsitax_tui.reports.diffs import diff_file, diff_states, diff_stored, shown_state
from rsitax_tui.reports.render import render
from tests.support.journals import SEED_HARNESS, RunFile


def marks(diff):
    signs = {"same": "{}", "added": "[+{}]", "removed": "[-{}]"}
    return [
        "".join(signs[change].format(text) for change, text in line.spans) if not line.hidden else line.hidden
        for line in diff.lines
    ]


def test_a_note_differs_by_word_and_a_changed_phrase_stays_whole():
    diff = diff_file("note.md", "Sort with the plain command first.\n", "Sort with a fixed locale first.\n")
    assert marks(diff) == ["Sort with [-the plain command][+a fixed locale] first."]
    assert (diff.change, diff.added, diff.removed) == ("edited", 1, 1)


def test_a_line_removed_after_an_edited_one_goes_whole():
    diff = diff_file("note.md", "Sort in C first.\nNever guess.\n", "Sort in bytes first.\n")
    assert marks(diff) == ["Sort in [-C][+bytes] first.", "[-Never guess.]"]


def test_names_and_paths_stay_whole():
    diff = diff_file("note.md", "Seen in failed-logins, in a/b.txt.", "Seen in trace-order, in a/b.txt.")
    assert marks(diff) == ["Seen in [-failed-logins][+trace-order], in a/b.txt."]


def test_code_and_rewritten_prose_differ_by_line():
    assert marks(diff_file("harness.py", "retries = 1\n", "retries = 2\n")) == [
        "[-retries = 1]",
        "[+retries = 2]",
    ]
    assert marks(diff_file("note.md", "Quote a path.", "Never trust exit codes.")) == [
        "[-Quote a path.]",
        "[+Never trust exit codes.]",
    ]


def test_unchanged_stretches_are_folded():
    old = [str(number) for number in range(20)]
    diff = diff_file("a.py", "\n".join(old), "\n".join([*old[:10], "new", *old[10:]]), context=1)
    assert marks(diff) == [9, "9", "[+new]", "10", 9]
    assert [(line.old, line.new) for line in diff.lines[1:4]] == [(10, 10), (None, 11), (11, 12)]


def test_states_differ_by_entry():
    diffs = diff_states({"a.md": "x", "b.md": "y", "c.md": ""}, {"b.md": "y", "d.md": "z"})
    assert [(diff.path, diff.change) for diff in diffs] == [
        ("a.md", "removed"),
        ("c.md", "removed"),
        ("d.md", "added"),
    ]


def test_a_huge_rewrite_is_not_matched_piece_by_piece():
    old, new = ("\n".join(f"{number % size} x" for number in range(20_000)) for size in (211, 223))
    diff = diff_file("note.md", old, new)
    assert diff.added == diff.removed > 19_000


texts = st.lists(st.sampled_from(["sort", "the", "logs", " ", " ", "\n", "."]), max_size=25).map("".join)


@given(texts, texts, st.sampled_from(["note.md", "harness.py"]))
def test_both_texts_can_be_read_back_from_their_diff(old, new, path):
    spans = [span for line in diff_file(path, old, new, context=None).lines for span in line.spans]
    for text, other_side in ((old, "added"), (new, "removed")):
        assert "".join(span.text for span in spans if span.change != other_side) == text.replace("\n", "")


def test_a_first_harness_edit_is_shown_against_the_seed(tmp_path):
    with RunFile(tmp_path / "a.rsitax", (5,), learns="note") as file:
        file.tasks("1111")
        with file.update():
            file.propose(file.artifact("loser"), {"harness.py": SEED_HARNESS + "WORSE = 1\n"}, "rejected")
            file.propose(file.artifact("winner"), {"harness.py": SEED_HARNESS + "BETTER = 1\n"}, "deployed")
    run, journal = file.run, Journal(file.path)
    old, new = (version.state for version in run.versions)
    (diff,) = diff_stored(journal, run, old, new)
    assert (diff.added, diff.removed) == (1, 0)
    assert not shown_state(journal, run, old)
    page = render([run], "html")
    assert (
        page.count('<div class="added">BETTER = 1</div>')
        == page.count('<div class="added">WORSE = 1</div>')
        == 1
    )
