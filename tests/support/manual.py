"""Reads the pages of the manual."""

from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))


def inline_tokens(page):
    return [child for token in tokens(page) for child in token.children or ()]


def code_blocks(page):
    """The language and the text of each fenced block."""
    return [(token.info, token.content) for token in tokens(page) if token.type == "fence"]
