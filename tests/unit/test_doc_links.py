"""The manual's links lead somewhere, and its Python is whole."""

import ast
import functools
import re
from collections import Counter
from urllib.parse import unquote, urlsplit

import pytest

from tests.support.manual import DOCS, ROOT, code_blocks, inline_tokens, tokens

PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@functools.cache
def anchors(page):
    """The names that GitHub gives to a page's headings."""
    found, seen, parts = set(), Counter(), tokens(page)
    for index, token in enumerate(parts):
        if token.type == "heading_open":
            title = "".join(child.content for child in parts[index + 1].children)
            name = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            found.add(f"{name}-{seen[name]}" if seen[name] else name)
            seen[name] += 1
    return found


def dead_links(page):
    dead = []
    for token in inline_tokens(page):
        link = token.attrs.get("href") or token.attrs.get("src")
        if link is None or (url := urlsplit(link)).scheme:
            continue
        target = page.parent / unquote(url.path) if url.path else page
        anchor = unquote(url.fragment)
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
            dead.append(link)
    return dead


@every_page
def test_every_relative_link_resolves(page):
    assert dead_links(page) == []


def test_a_missing_file_image_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `metrics.csv` file\n```sh\n# comment\n```\n"
        "[a](#the-metricscsv-file) [b](page.md#comment) [c](gone.md) ![d](gone.png) [e](https://example.org)"
    )
    assert dead_links(page) == ["page.md#comment", "gone.md", "gone.png"]


@every_page
def test_every_block_of_python_parses(page):
    """A block that lacks its closing fence would also hide the links after it."""
    for language, code in code_blocks(page):
        if language == "python":
            ast.parse(code)
