"""The process that Weka starts and keeps for all its folds and runs.

It keeps the pipes clean, and never outlives Weka.
"""

import io
import logging
import os
import subprocess
import sys
import threading
import traceback
from queue import SimpleQueue
from typing import BinaryIO

from clcentroid.errors import log, notice_handler
from clcentroid.weka_bridge.protocol import Message, greet, read_message, write_message


def main() -> None:
    if sys.stdin.isatty():
        sys.exit("This process is for Weka to start; see docs/how-to/weka-package.md.")
    from_weka, to_weka = take_pipes()
    take_children_along()
    requests = listen(from_weka)
    log.addHandler(notice_handler())  # Weka shows standard error
    log.setLevel(logging.INFO)

    # Only now: an import may print, and Weka may end during it.
    from clcentroid.weka_bridge.service import Service

    service = Service()
    greet(to_weka)
    while True:
        write_message(to_weka, service.answer(requests.get()))


def take_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Standard input and output, moved out of the reach of print, drivers and child processes."""
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
    return pipes


def take_children_along() -> None:
    """However this process ends, even by SIGKILL, its workers and device checks end too."""
    if sys.platform == "win32":  # there, workers watch this process, and checks have a time limit
        return
    if os.getpgrp() != os.getpid():
        os.setsid()
    # The shell's read returns when our end of the pipe closes, which only our exit does. SIGTERM
    # spares joblib's resource tracker, which then tidies up and leaves by itself.
    theirs, _ours = os.pipe()
    subprocess.Popen(["/bin/sh", "-c", f"read line; kill -s TERM -- -{os.getpid()}"], stdin=theirs)
    os.close(theirs)


def listen(from_weka: BinaryIO) -> SimpleQueue[Message]:
    """Requests as they come. A thread reads them, to see Weka's end even during a long fit."""
    requests: SimpleQueue[Message] = SimpleQueue()

    def read() -> None:
        try:
            while True:
                requests.put(read_message(from_weka))
        except EOFError:
            os._exit(0)
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(1)  # or Weka would wait for ever

    threading.Thread(target=read, daemon=True).start()
    return requests


if __name__ == "__main__":
    main()
