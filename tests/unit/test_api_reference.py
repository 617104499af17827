"""The reference pages name everything that users and plugins can touch."""

import inspect
import re

import pytest

import quidpro
from tests.support.manual import DOCS, inline_tokens

EXPORTS = {name: getattr(quidpro, name) for name in quidpro.__all__}
CLASSES = [name for name, value in EXPORTS.items() if inspect.isclass(value)]
FUNCTIONS = [name for name, value in EXPORTS.items() if inspect.isfunction(value)]
# What only the core uses, on objects that plugins also hold.
INTERNAL = {
    "Peers": {"begin", "count_sent", "set_epoch_slots", "set_slots"},
    "Plan": {"lacking", "third_parties", "typed", "with_run"},
    "Rollout": {"see"},
    "Run": {"display"},
}


@pytest.fixture(scope="module")
def spans():
    """Only code counts, since many hooks are also ordinary English words."""
    pages = (DOCS / "reference/python-api.md", DOCS / "reference/plugin-api.md")
    return [token.content for page in pages for token in inline_tokens(page) if token.type == "code_inline"]


def words(spans):
    return set(re.findall(r"\w+", " ".join(spans)))


def test_every_exported_name_is_documented(spans):
    assert not EXPORTS.keys() - words(spans)


@pytest.mark.parametrize("name", CLASSES)
def test_every_public_member_is_documented(name, spans):
    source = inspect.getsource(cls := EXPORTS[name])
    members = {*vars(cls), *inspect.get_annotations(cls), *re.findall(r"\bself\.(\w+)", source)}
    public = {member for member in members if not member.startswith("_")} - {"model_config", "model_copy"}
    assert not public - INTERNAL.get(name, set()) - words(spans)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_function_is_shown_with_all_its_keywords(name, spans):
    calls = [span for span in spans if span.startswith(f"{name}(")]
    parameters = inspect.signature(EXPORTS[name]).parameters.values()
    keywords = {one.name for one in parameters if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)}
    assert calls and not keywords - words(calls)
