import inspect
import subprocess
import sys
import typing

import pytest

import quidpro


def test_every_public_name_is_listed_and_can_be_imported():
    imported = {}
    exec("from quidpro import *", imported)
    assert {"run", "parallel_env", "BadInput", "Protocol", "ActorCritic", "Game"} <= set(quidpro.__all__)
    assert set(quidpro.__all__) <= imported.keys() & set(dir(quidpro))
    with pytest.raises(ImportError, match="cannot import name 'Protocl'"):
        from quidpro import Protocl  # noqa: F401


def test_the_annotations_of_every_public_name_can_be_read():
    hints = {}
    for name in quidpro.__all__:
        thing = getattr(quidpro, name)
        for member in (thing, *vars(thing).values()) if isinstance(thing, type) else (thing,):
            if inspect.isfunction(function := getattr(member, "fget", member)):
                hints[function.__qualname__] = typing.get_type_hints(function)
    assert hints["Run.metrics"]["return"].__name__ == "DataFrame"
    assert hints["Policy.parallel_env"]["return"] is hints["parallel_env"]["return"]


@pytest.mark.parametrize(
    ("program", "heavy"),
    [
        ("import quidpro; dir(quidpro); quidpro.BadInput", "numpy"),
        ("from quidpro import Game, Learner, Protocol, TokenProtocol", "torch"),
    ],
)
def test_a_name_imports_only_what_it_needs(program, heavy):
    subprocess.run(
        [sys.executable, "-c", f"{program}; import sys; assert {heavy!r} not in sys.modules"], check=True
    )
