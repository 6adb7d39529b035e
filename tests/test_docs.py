"""The docs agree with the code, and their links lead somewhere."""

import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from docs import tables
from rsitax_tui.core.settings import Preset, Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def links_of(page):
    inline = [child for token in tokens_of(page) for child in token.children or ()]
    targets = [token.attrGet("href") or token.attrGet("src") for token in inline]
    return [target for target in targets if target and "://" not in target]


def anchors_of(page):
    """As GitHub makes them from the headings."""
    tokens = tokens_of(page)
    headings = [tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_and_anchor_resolves(page):
    assert [link for link in links_of(page) if not resolves(link, page)] == []


def test_every_page_is_linked_from_the_readme():
    linked = {ROOT / link.partition("#")[0] for link in links_of(PAGES[0])}
    assert [page.name for page in PAGES[1:] if page not in linked] == []


def test_the_generated_tables_are_current():
    page = tables.PAGE.read_text(encoding="utf-8")
    assert page == tables.current(page), "Run: python docs/tables.py"


@pytest.mark.parametrize(("model", "page"), [(Settings, "reference.md"), (Preset, "models.md")])
def test_every_setting_is_documented(model, page):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    assert [name for name in model.model_fields if not re.search(rf"`\[?{name}\b", text)] == []
