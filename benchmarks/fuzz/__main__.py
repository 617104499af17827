"""Feeds a parser with mutated input, and checks that each gives a sound result or a clear refusal.

    python -m benchmarks.fuzz settings --minutes 10

The seed and an input's number decide the input, so `--only NUMBER` repeats one with its traceback.
"""

import argparse
import contextlib
import importlib
import io
import itertools
import os
import random
import re
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

from benchmarks.fuzz.limits import TooCostly, confine, within_limits
from quidpro.errors import BadFrame, BadInput

# Each is a module with a class `Target`, which can `draw(rng)` an input and `check` it.
TARGETS = ("settings", "selections", "edges", "frames", "folder")
ROOT = Path(__file__).resolve().parents[2]
# Words of Python's own errors, which tell a user nothing.
UNCLEAR = re.compile(r"^$|NoneType|has no attribute|recursion|not subscriptable|not iterable|unhashable")


def attempt(target, case) -> Exception | None:
    """Returns the refusal, if there is one. Any exception that this raises is a failure."""
    try:
        with within_limits(), contextlib.redirect_stderr(io.StringIO()):
            target.check(case)
    except (BadInput, BadFrame) as refusal:
        if unclear := UNCLEAR.search(str(refusal)):
            raise AssertionError(f"{place_of(refusal)} says {unclear[0]!r}: {refusal}") from refusal
        return refusal
    return None


def place_of(error: BaseException) -> str:
    """The last line of the project that an exception passed."""
    frames = [
        (Path(frame.f_code.co_filename), line) for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    return next(
        f"{path.relative_to(ROOT)}:{line}"
        for path, line in reversed(frames)
        if path.is_relative_to(ROOT) and "site-packages" not in path.parts and path.name != "limits.py"
    )


def fuzz(target, seed: int, minutes: float, show_refusals: bool) -> int:
    began, cpu_began = time.monotonic(), time.process_time()
    outcomes, failures, refusals = Counter(), Counter(), set()
    for number in itertools.count():
        if time.monotonic() - began >= 60 * minutes:
            break
        case = target.draw(random.Random(f"{seed} {number}"))
        try:
            refusal = attempt(target, case)
        except (Exception, TooCostly) as error:
            outcomes["failed"] += 1
            cause = str(error).partition(": ")[0] if isinstance(error, AssertionError) else ""
            if (failure := f"{type(error).__name__} at {place_of(error)} {cause}") not in failures:
                print(f"Input {number}: {failure}\n  {str(error)!a:.300}\n  {case!a:.300}", flush=True)
            failures[failure] += 1
            continue
        outcomes["refused" if refusal else "accepted"] += 1
        if refusal and show_refusals and (place := place_of(refusal)) not in refusals:
            refusals.add(place)
            print(f"{place}: {str(refusal)!a:.300}")
    wall, cpu = time.monotonic() - began, time.process_time() - cpu_began
    print(
        f"{number:,} inputs in {wall:.0f} s, with {cpu:.0f} s of CPU: {outcomes['accepted']:,} accepted, "
        f"{outcomes['refused']:,} refused, {outcomes['failed']:,} failed in {len(failures)} ways"
    )
    return len(failures)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", type=int, metavar="NUMBER", help="check just this input")
    parser.add_argument(
        "--refusals", action="store_true", help="print a refusal from each line that makes one"
    )
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        os.environ["HOME"] = scratch
        target = importlib.import_module(f"benchmarks.fuzz.{options.target}").Target()
        confine()
        if options.only is None:
            sys.exit(bool(fuzz(target, options.seed, options.minutes, options.refusals)))
        print(f"{(case := target.draw(random.Random(f'{options.seed} {options.only}')))!a:.3000}")
        print(attempt(target, case) or "accepted")


main()
