"""Makes sure that Ctrl-C ends a study, wherever it lands.

Python drops an exception that is raised inside a finaliser, or while NumPy looks for an attribute.
One that is raised as a lock is taken or released can leave it held, and a worker waiting for ever.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def remembered_interrupts() -> Iterator[Callable[[], None]]:
    """Give a function that raises any Ctrl-C so far. A handler of the user's is left alone."""
    interrupts: list[int] = []

    def handle(number: int, frame: FrameType | None) -> None:
        interrupts.append(number)
        if not (frame and frame.f_code.co_name in ("__enter__", "__exit__")):
            raise KeyboardInterrupt

    def check() -> None:
        if interrupts:
            raise KeyboardInterrupt

    is_ours = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )
    try:
        if is_ours:
            signal.signal(signal.SIGINT, handle)
        yield check
        check()
    finally:
        if is_ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)
