"""Ctrl-C, SIGTERM and SIGHUP end a command promptly, and leave no partial file or worker behind."""

import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from clcentroid import _end_at_once
from clcentroid.files import remove_partial_files

_PATIENCE = 0.5  # seconds
_STOPPING = "SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"  # Windows has the last in place of SIGHUP


class Stopped(BaseException):
    def __init__(self, number: int) -> None:
        super().__init__("interrupted" if number == signal.SIGINT else "terminated")
        self.status = 128 + number


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """A signal raises `Stopped`. But Python waits for a compiled routine to return, such as a
    long sort, so a second thread ends the process if that takes too long.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    usual = signal.SIG_DFL, signal.default_int_handler, _end_at_once  # nohup's choice stands
    numbers = [n for n in signal.Signals if n.name in _STOPPING and signal.getsignal(n) in usual]
    is_answered, (receiver, sender) = threading.Event(), socket.socketpair()
    stops: list[Stopped] = []
    usual_hook = sys.unraisablehook

    def stop(number: int, frame: object) -> None:
        is_answered.set()
        stops.append(Stopped(number))
        raise stops[-1]

    def on_unraisable(failure: "sys.UnraisableHookArgs") -> None:
        """Python would print it and go on, as in the callbacks that run during every import."""
        if isinstance(failure.exc_value, Stopped):
            _exit_at_once(failure.exc_value)
        usual_hook(failure)

    def watch() -> None:
        with receiver:
            while received := receiver.recv(1):
                if received[0] in numbers and not is_answered.wait(_PATIENCE):
                    _exit_at_once(Stopped(received[0]))

    threading.Thread(target=watch, daemon=True).start()
    with sender, ExitStack() as undo:
        undo.callback(sender.shutdown, socket.SHUT_WR)
        sender.setblocking(False)
        undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(sender.fileno()))
        undo.callback(setattr, sys, "unraisablehook", usual_hook)
        sys.unraisablehook = on_unraisable
        for number in numbers:
            undo.callback(signal.signal, number, signal.signal(number, stop))
        try:
            yield
        finally:
            if stops:  # a compiled module that was loading may have made it an ImportError
                raise stops[0]


def _exit_at_once(stop: Stopped) -> None:
    """Workers notice, and tidy up for themselves."""
    try:
        remove_partial_files()
        print(f"clcentroid: {stop}", file=sys.stderr, flush=True)
    finally:
        os._exit(stop.status)
