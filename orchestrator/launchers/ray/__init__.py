"""Workers as actors on a Ray cluster. Ray is optional, so importing this package checks for it."""

import importlib.util
import os

from quidpro.errors import BadInput

if not importlib.util.find_spec("ray"):
    raise BadInput(
        "launcher=ray needs quidpro's extra `ray`, here and on every node: "
        "run `pip install -e '.[ray]'` in a clone"
    )
# Or Ray would answer SIGTERM with a stack trace, as if the process had crashed.
os.environ.setdefault("RAY_DISABLE_FAILURE_SIGNAL_HANDLER", "1")
