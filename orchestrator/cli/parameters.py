"""The arguments and options that several subcommands share, and their completion in a shell."""

import functools
from typing import Annotated

from typer import Argument, Context, Option

from orchestrator.storage.paths import as_path


def _keys(context: Context, incomplete: str) -> list[str]:
    from orchestrator.config.keys import fields
    from orchestrator.config.resolve import CATALOGUE
    from quidpro.settings import RunSettings

    # Bash splits `key=value` into three words, and a value is no key.
    if "=" in (context.params.get("words") or ())[-1:]:
        return []
    part, dot, _ = incomplete.partition(".")
    if not (dot and part in CATALOGUE):
        return [key for key, _ in fields(RunSettings)]
    names, settings_of = CATALOGUE[part]
    return sorted({key for name in names for key, _ in fields(settings_of(name), f"{part}.")})


def _presets_too(context: Context, incomplete: str) -> list[str]:
    from orchestrator.config.sources import PRESETS

    return [*(() if context.params.get("words") else PRESETS), *_keys(context, incomplete)]


_words = functools.partial(Argument, default_factory=list, show_default=False, help="See `quidpro list`")
Assignments = Annotated[list[str], _words(metavar="key=value", autocompletion=_keys)]
Settings = Annotated[list[str], _words(metavar="[PRESET | FILE.yaml] key=value", autocompletion=_presets_too)]
PluginAndAssignments = Annotated[list[str], _words(metavar="[MODULE:NAME] key=value", autocompletion=_keys)]
RunFolder = Annotated[str, Argument(metavar="DIR", help="The folder of a run")]
Out = Annotated[str | None, Option(metavar="DIR", help="The folder to write")]
RequiredOut = Annotated[str, Option(metavar="DIR", help="The folder to write")]
Cores = Annotated[int | None, Option(metavar="N", help="How many cores to keep busy; by default all")]


def split_source(words: list[str]) -> tuple[str | None, list[str]]:
    """The preset or file, if the first word is one, and the assignments."""
    if words and ("=" not in words[0] or as_path(words[0]).is_file()):
        return words[0], words[1:]
    return None, words
