"""The worker's entry point. Its arguments are the descriptor of its socket, and its parent's process id."""

import ctypes
import os
import signal
import socket
import sys
import threading
import time

from wakeline.providers.worker.litellm_import import load

PR_SET_PDEATHSIG = 1

descriptor, parent = map(int, sys.argv[1:])


def watch_parent() -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(0)


if sys.platform == "linux":  # The kernel ends us at once, even while a loading model holds the interpreter.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
threading.Thread(target=watch_parent, daemon=True).start()

serve = load()
serve(socket.socket(fileno=descriptor))
