"""Text from tasks, models and methods stays text in every format."""

import csv
import json
import re
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from rsitax_tui.cli.arguments.commands import FORMATS, ROWS
from rsitax_tui.core.text import one_line
from rsitax_tui.reports.flat import as_csv
from rsitax_tui.reports.latex import as_latex
from rsitax_tui.reports.render import listing, render
from rsitax_tui.reports.tables import Report, Table, as_markdown
from tests.support.journals import HOSTILE, write_scored

SHOWN = one_line(HOSTILE)


@pytest.fixture(scope="module", params=["alone", "compared"])
def runs(request, hostile, tmp_path_factory):
    if request.param == "alone":
        return [hostile]
    names, tmp_path = [task.name for task in hostile.tasks], tmp_path_factory.mktemp("compared")
    return [
        hostile,
        write_scored(tmp_path / "b.rsitax", "10101", names=names, stream=HOSTILE, backbone=HOSTILE),
    ]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def from_markdown(text):
    return Page(MarkdownIt("gfm-like").render(text))


@pytest.mark.parametrize("format", FORMATS)
def test_nothing_can_steer_a_terminal(runs, format):
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", render(runs, format) + listing(runs, "table"))


def test_json_keeps_the_text_exactly(hostile):
    assert json.loads(render([hostile], "json"))["tasks"][3]["error"] == HOSTILE


def test_the_page_runs_nothing_and_fetches_nothing(runs):
    html = render(runs, "html")
    page = Page(html)
    assert SHOWN in page.text and "<b>=[x].md" in page.text
    assert not page.tags & {"script", "link", "img", "a", "iframe"}
    assert not page.attributes & {"src", "href"} and "url(" not in html and "@import" not in html


def test_markdown_shows_it_literally(runs):
    page = from_markdown(render(runs, "markdown"))
    assert SHOWN in page.text
    assert page.tags <= {"h1", "h2", "p", "blockquote", "table", "thead", "tbody", "tr", "th", "td"}


@pytest.mark.parametrize(
    "text", ["www.example.com", "https://example.com", "a@example.com", "1. x", "- x", "a\\"]
)
def test_markdown_makes_no_link_or_list(text):
    page = from_markdown(as_markdown(Report("", [Table("", ["a", "b"], [[text, "end"]])], [text])))
    assert page.text.count(text) == 2 and not page.tags & {"a", "li"}


@pytest.mark.parametrize("rows", ROWS)
def test_no_cell_is_a_formula(runs, rows):
    for delimiter in ",;":
        cells = [
            cell for line in csv.reader(as_csv(runs, rows).splitlines(), delimiter=delimiter) for cell in line
        ]
        assert not [cell for cell in cells if re.match(r"[=+@]|-(?![\d.e-]+$)", cell)]


@pytest.mark.parametrize("name", ["=1", "+1", "-x", "@x", "\t=1", "a;=1"])
def test_each_way_to_start_a_formula_is_quoted(tmp_path, name):
    run = write_scored(tmp_path / "a.rsitax", "1", names=[name])
    (row,) = csv.DictReader(as_csv([run], "tasks").splitlines())
    assert re.fullmatch(r"(a;)?'[=+@-].", row["name"])


def test_latex_gets_no_command_from_it(runs):
    latex = render(runs, "latex")
    assert r"\textbackslash{}input\{x\} \$\_\&\%\#\textasciicircum{}$\sim$ \textbar{}" in latex
    assert r"\input" not in latex and "\n[" not in latex


def test_latex_names_what_it_cannot_typeset():
    assert r"caf" + "é {[}U+4E2D{]} -{}-relief" in as_latex(Report("", [], ["cafe\u0301 中 --relief"]))
