"""Finds what makes an environment: a function named `module:factory`, or Gymnasium's `module:id`."""

import functools
from collections.abc import Callable
from typing import Any

import gymnasium

from quidpro.errors import BadInput
from quidpro.plugins.loading import import_module_of, import_plugin, is_gymnasium_id


def find_factory(name: str) -> Callable[..., Any]:
    if not is_gymnasium_id(name):
        factory: Callable[..., Any] = import_plugin("game", name)
        return factory
    return _registered(name)


@functools.cache
def _registered(name: str) -> Callable[..., Any]:
    import_module_of("game", name)
    try:
        # Looked up once, since `make` searches the whole registry for a newer version.
        spec = gymnasium.spec(name.partition(":")[2])
    except gymnasium.error.Error as error:
        raise BadInput(f"game={name}: {error}") from None
    # The checker would warn about a reward for each agent.
    return functools.partial(gymnasium.make, spec, disable_env_checker=True)
