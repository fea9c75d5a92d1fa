import ctypes
import gc
import os
import signal
import socket
import sys
import threading
import time

descriptor, parent = map(int, sys.argv[1:])


def watch_parent() -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(0)


if sys.platform == "linux":  # The kernel ends us at once, even while a loading model holds the interpreter.
    ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG
threading.Thread(target=watch_parent, daemon=True).start()

# Otherwise importing litellm loads the workspace's .env files and reaches the network.
os.environ |= {
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}

gc.disable()  # Collecting during the import costs a second, and finds nothing.
from wakeline.providers.worker.serve import serve  # noqa: E402

gc.freeze()
gc.enable()
serve(socket.socket(fileno=descriptor))
