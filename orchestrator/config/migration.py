"""Gives a stored run the values that it was trained with, for the settings that were added since."""

from orchestrator.config.keys import fields
from orchestrator.config.resolve import CATALOGUE
from orchestrator.config.sources import PART_KEY, Flat, flatten
from quidpro.settings import RunSettings
from quidpro.settings.base import Formerly


def migrate(stored: Flat, *, import_plugins: bool = True) -> Flat:
    """A run's resolved settings, with the former value of each setting that they lack.

    Without `import_plugins`, none of the user's code runs, and its settings stay as they are.
    """
    known = list(fields(RunSettings))
    for key, name in stored.items():
        if part := PART_KEY.fullmatch(key):
            built_in, settings_of = CATALOGUE[part[1]]
            if str(name) in built_in or import_plugins:
                known += fields(settings_of(str(name)), f"{key}.")
    marks = ((key, mark) for key, field in known if key not in stored for mark in field.metadata)
    former = flatten({key: mark.value for key, mark in marks if isinstance(mark, Formerly)})
    return stored | {key: value for key, value in former.items() if key not in stored}
