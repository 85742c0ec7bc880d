"""Ctrl-C ends a run within seconds, whatever it is doing."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from vicinal.cli import terminal

STATUS = 130
_PATIENCE_SECONDS = 2

writing = threading.Lock()  # held while a temporary file exists: only Python's own unwinding removes it


@contextmanager
def ending_promptly() -> Iterator[None]:
    """End the process soon after an interrupt in the block, if it has not ended by itself.

    Python raises KeyboardInterrupt only between calls into compiled code, and one such call can take
    minutes. The wake-up socket hears of the signal at once.
    """
    listener, waker = socket.socketpair()
    waker.setblocking(False)
    threading.Thread(target=_watch, args=(listener,), daemon=True).start()
    previous = signal.set_wakeup_fd(waker.fileno())
    try:
        yield
    finally:
        signal.set_wakeup_fd(previous)
        waker.close()


def _watch(listener: socket.socket) -> None:
    with listener:
        interrupted = bytes([signal.SIGINT]) in iter(lambda: listener.recv(1), b"")
    if interrupted:
        time.sleep(_PATIENCE_SECONDS)
        with writing:
            terminal.console(stderr=True).show_cursor()
            if scratch := sys.modules.get("vicinal.runtime.scratch"):
                scratch.remove_all()
            os._exit(STATUS)
