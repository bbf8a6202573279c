"""The one way in which this package compiles a function."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import xxhash
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise. NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp", "afn"}
# The files whose functions or constants are compiled into other files' kernels.
_SOURCES = (
    "compiled.py",
    "events/batch.py",
    "sessions/*.py",
    "models/**/*.py",
    "recommend/*.py",
    "learning/*.py",
)


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL while running."""
    compiler = numba.njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")
    compiled: Any = compiler(function)
    # Numba checks a cached kernel against its own file alone, and so would keep running an old
    # callee or constant from another file after an upgrade. It has no public way to say more.
    index = compiled._cache._cache_file
    index._source_stamp = index._source_stamp, _sources_stamp()
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A small piece of a kernel's inner loop, compiled into its callers."""
    compiler = numba.njit(forceinline=True, fastmath=_FAST_MATH, error_model="numpy")
    return cast(Function, compiler(function))


@cache
def _sources_stamp() -> str:
    package = Path(__file__).parent
    paths = sorted(path for pattern in _SOURCES for path in package.glob(pattern))
    return xxhash.xxh3_64_hexdigest(b"".join(path.read_bytes() for path in paths))
