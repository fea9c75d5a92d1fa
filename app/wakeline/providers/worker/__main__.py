import ctypes
import os
import signal
import socket
import sys
import threading
import time

from wakeline.providers.worker.litellm_import import load

descriptor, parent = map(int, sys.argv[1:])


def watch_parent() -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(0)


if sys.platform == "linux":  # The kernel ends us at once, even while a loading model holds the interpreter.
    ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG
threading.Thread(target=watch_parent, daemon=True).start()

load()(socket.socket(fileno=descriptor))
