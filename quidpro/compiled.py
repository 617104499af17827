"""Compiles the loops that would be many small numpy calls."""

import functools
import inspect
import zlib
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, cast

import numba


def kernel[Kernel: Callable[..., Any]](signature: str, *uses: ModuleType) -> Callable[[Kernel], Kernel]:
    """Makes a function ready once imported, and so before workers are forked. It checks no bounds.

    It is compiled again when its own file changes, or that of a module that it `uses`.
    """

    def compile_now(function: Kernel) -> Kernel:
        files = [inspect.getfile(function), *map(inspect.getfile, uses)]
        sources = b"".join(Path(file).read_bytes() for file in files)
        # This names the cache's files. Numba writes the index first, which could else point at older code.
        function.__qualname__ += f"_{zlib.crc32(sources):x}"
        jit: Any = functools.partial(numba.njit, signature, error_model="numpy", fastmath={"contract"})
        try:
            return cast(Kernel, jit(cache=True)(function))
        except Exception:
            # The cache is damaged, or no folder can take it. A fault in the kernel itself is raised again.
            return cast(Kernel, jit()(function))

    return compile_now
