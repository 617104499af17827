"""Small random changes to bytes, text and trees of values."""

import copy
import math
import re
from random import Random

# fmt: off
NUMBERS = (0, 1, 2, 3, 5, 17, -1, 255, 257, 10**4, 10**9, 2**31, 2**63, 10**30, 10**400, 0.5, -0.0, 1e-320,
           1e308, math.inf, math.nan)
VALUES = (*NUMBERS, None, True, False, "", " ", "x", "0", "all", "a:b", "é", "\0", "\ud800", "x" * 5000,
          [], [0], [[0, 1]], [None], ["x"], [{}], {}, {"x": 1}, {"0": {}}, {"name": "x"})
TOKENS = (*map(str, NUMBERS), *" \t\n\r,;|.:=-+#~&*!?%@`'\"\\[]{}()<>\0\x85\u2028\ufeff²٣–é", "", "\r\n",
          "..", ": ", "- ", "null", "true", "NaN", "1e999", "007", "1,500", "9" * 5000, "<<", "&a ", "*a",
          "---", "!!binary ", '"\\U99999999"', '"\\ud800"', "%YAML 9.9", "#N/A", "\udcff")
# fmt: on
_PIECE = re.compile(r"\w+|\W")


def mutate_text(rng: Random, text: str, words=TOKENS) -> str:
    """One change to a word or line, which may bring in one of `words`."""
    pieces = (_PIECE.findall(text) if rng.random() < 0.8 else text.splitlines(keepends=True)) or [""]
    here, there = rng.randrange(len(pieces)), rng.randrange(len(pieces))
    new = rng.choice(rng.choice((words, TOKENS)))
    match rng.choices(
        ("replace", "insert", "delete", "copy", "swap", "cut", "repeat"), (9, 6, 4, 3, 2, 1, 1)
    ):
        case ["replace"]:
            pieces[here] = new
        case ["insert"]:
            pieces.insert(here, new)
        case ["delete"]:
            del pieces[here]
        case ["copy"]:
            pieces.insert(here, pieces[there])
        case ["swap"]:
            pieces[here], pieces[there] = pieces[there], pieces[here]
        case ["cut"]:
            del pieces[here:]
        case ["repeat"]:
            # Long runs find deep recursion, and work that grows with the square of the length.
            run = rng.choice((new, "".join(pieces[here : here + rng.randint(1, 3)])))
            pieces.insert(here, run * (rng.choices((30, 3000, 100_000), (30, 10, 1))[0] // max(1, len(run))))
    return "".join(pieces)


def mutate_bytes(rng: Random, content: bytes) -> bytes:
    start, size = rng.randint(0, len(content)), rng.choice((1, 1, 1, 2, 4, 32))
    new = rng.choice((rng.randbytes(size), bytes(size), b"\xff" * size, content[start : start + size] * 2))
    return content[:start] + new + content[start + rng.choice((len(new), len(new), 0, 1, len(content))) :]


def mutate_file(rng: Random, content: bytes, words=TOKENS) -> bytes:
    """A text file, edited a few times, or damaged, or saved in another encoding."""
    if rng.random() < 0.1:
        return mutate_bytes(rng, content)
    text = content.decode(errors="replace")
    for _ in range(few(rng)):
        text = mutate_text(rng, text, words)
    return text.encode(rng.choices(("utf-8", "utf-8-sig", "utf-16", "cp1252"), (30, 1, 1, 1))[0], "replace")


def mutate_tree(rng: Random, tree):
    """A copy in which one value, at any depth, is replaced, removed or renamed."""
    if not (isinstance(tree, dict | list) and tree) or rng.random() < 0.1:
        return rng.choice(VALUES)
    tree = copy.copy(tree)
    key = rng.choice(list(tree) if isinstance(tree, dict) else range(len(tree)))
    if (draw := rng.random()) < 0.1:
        del tree[key]
    elif draw < 0.15 and isinstance(tree, dict):
        tree[mutate_text(rng, key)] = tree.pop(key)
    else:
        tree[key] = mutate_tree(rng, tree[key])
    return tree


def few(rng: Random) -> int:
    return rng.choice((1, 1, 1, 2, 2, 4))
