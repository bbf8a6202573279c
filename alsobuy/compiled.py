"""The one way in which this package compiles a function."""

import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import xxhash
from numba.core import event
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


class _Notice(event.Listener):
    """Says why the first work on a machine stalls."""

    text = "Compiling for this machine. That takes up to a minute, and is done once."
    _said = False

    def on_start(self, started: Any) -> None:
        if not self._said and started.data["dispatcher"].__module__.startswith(__package__):
            self._said = True
            logging.getLogger(__name__).info(self.text)

    def on_end(self, ended: Any) -> None:
        pass


_UNCACHED = "Compiling. Set NUMBA_CACHE_DIR to a writable folder, or every start has to do this."
_NOTICE = _Notice()
event.register("numba:compile", _NOTICE)  # type: ignore[no-untyped-call]


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL while running."""
    compiled: Any = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    try:
        compiled.enable_caching()
    except RuntimeError:  # neither the install nor the user's cache folder can be written
        _NOTICE.text = _UNCACHED
        return cast(Function, compiled)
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
