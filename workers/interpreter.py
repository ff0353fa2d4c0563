"""Background work takes the interpreter one job at a time.

Threads that all compute gain nothing by running together. They pass the interpreter's lock back and
forth at each call into a library, which slows each of them and the thread that takes in turns.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_PATIENCE = 0.1

_busy = threading.Lock()


@contextmanager
def computing() -> Iterator[None]:
    """Only a courtesy: after a moment the job starts anyway, so a large one holds up no other."""
    alone = _busy.acquire(timeout=_PATIENCE)
    try:
        yield
    finally:
        if alone:
            _busy.release()
