"""Imports litellm once, and forks the real worker for each process that asks: importing takes seconds, and a test run
starts over a hundred workers. The `cold` fixture gives a test the usual start.
"""

import gc
import json
import os
import runpy
import signal
import socket
import sys
import threading
from importlib import import_module

FOR_THE_FIRST_CALL = ("anyio._backends._asyncio", "openai.resources")


def become_worker(link):
    def end_with_the_asker():
        link.recv(1)
        os._exit(0)

    message, (connection, output), *_ = socket.recv_fds(link, 200_000, 2)
    folder, variables = json.loads(message)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    os.dup2(output, 1)
    os.dup2(output, 2)
    threading.Thread(target=end_with_the_asker, daemon=True).start()
    sys.argv[1:] = str(connection), str(os.getppid())
    runpy.run_module("wakeline.providers.worker", run_name="__main__")


def main(listener):
    import_module("wakeline.providers.worker.loading").load()
    for name in FOR_THE_FIRST_CALL:
        import_module(name)
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    threading.Thread(target=lambda: (os.read(0, 1), os._exit(0)), daemon=True).start()
    while True:
        with listener.accept()[0] as link:
            if not os.fork():
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                become_worker(link)


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])))
