"""Imports a program once, and forks it for each process that asks, because a test run starts hundreds of them.

The programs are the model worker, whose litellm takes seconds to import, and the `wakeline` command. The process that
a test starts stays as a stand-in for its fork: see `preloaded/sitecustomize.py`. The `cold` fixture gives a test the
usual start for both.
"""

import fcntl
import gc
import json
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
import termios
import threading
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module

WORKER, COMMAND = "wakeline.providers.worker", "wakeline"
# For the environment of a command that wakeline itself starts, such as an executor. Tests start a `Fork`.
AS_A_FORK = {"PRELOADED_COMMAND": ""}
OWNING_ITS_TERMINAL = {"PRELOADED_TERMINAL": "1"}


class Fork:
    """A command that runs as a fork. It is used like the `Popen` of its stand-in, but has the fork's own process id."""

    def __init__(self, command, env, **options):
        wait_until_loaded(COMMAND)
        reader, writer = os.pipe()
        env = env | {"PRELOADED_COMMAND": str(writer)}
        self._stand_in = subprocess.Popen(command, env=env, pass_fds=[writer], **options)
        os.close(writer)
        with os.fdopen(reader) as told:
            self.pid = int(told.readline())

    def __getattr__(self, name):
        return getattr(self._stand_in, name)

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def take_terminal():
    """Make standard input the controlling terminal of this process's session."""
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


def is_on():
    return "PRELOADED_AT" in os.environ


@contextmanager
def preloaders(variables, *, at_once):
    """Start a preloader for each program, and give the folder that holds their sockets.

    Unless `at_once` is set, a preloader imports nothing until it is first needed.
    """
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        for program in (WORKER, COMMAND):
            with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
                listener.bind(f"{folder}/{program}")
                listener.listen()
                preloader = subprocess.Popen(
                    [sys.executable, "-P", __file__, program, str(listener.fileno())],
                    pass_fds=[listener.fileno()],
                    stdin=subprocess.PIPE,  # It ends when this closes.
                    env=variables | {"HOME": folder},
                )
            stack.enter_context(preloader)
            if at_once:
                _connect(folder, program).close()
        yield folder


def wait_until_loaded(program):
    """Waiting here keeps the seconds of importing out of a test's own waits."""
    if is_on():
        with _connect(os.environ["PRELOADED_AT"], program) as link:
            link.recv(1)


def _connect(folder, program):
    link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    link.connect(f"{folder}/{program}")
    return link


def _load_worker():
    import_module("wakeline.providers.worker.litellm_import").load()
    import_module("openai.resources")
    import litellm.types.router
    from openai.types.chat import ChatCompletionChunk

    # Pydantic builds these at their first use, which is half of the time of a worker's first call.
    params = litellm.types.router
    for model in (params.GenericLiteLLMParams, params.LiteLLM_Params, litellm.ModelResponseStream, ChatCompletionChunk):
        model.model_rebuild()


def _load_command():
    for name in ("cli.main", "executor.transports", "gateway.server", "headless.run", "tui.run"):
        import_module(f"wakeline.{name}")
    for tool in import_module("wakeline.tools.registry").TOOLS.values():
        tool.schema()


def _load(program):
    """Import the program, and do what it would do once and keep, where that is the same in every test."""
    gc.disable()
    if program == WORKER:
        _load_worker()
    else:
        _load_command()
    for name in ("anyio._backends._asyncio", "httpcore", "yaml"):
        import_module(name)
    import_module("wakeline.config.network.clients").tls_context()
    gc.freeze()
    gc.enable()


def _wait_for_a_fork_to_be_wanted(program, listener):
    """Return only in a fork, with the link to the process that asked for it."""
    loaded = False
    while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
        if not loaded:
            _load(program)
            loaded = True
        link = listener.accept()[0]
        if not os.fork():
            listener.close()
            return link
        link.close()
    os._exit(0)


def _report_on(child, link):
    """Tell the stand-in the fork's id and then how it ended. If the stand-in is killed, kill the fork."""

    def kill_with_the_stand_in():
        with suppress(OSError):
            link.recv(1)
        with suppress(ProcessLookupError):
            os.kill(child, signal.SIGKILL)

    threading.Thread(target=kill_with_the_stand_in, daemon=True).start()
    with suppress(OSError):
        link.send(b"%d" % child)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    with suppress(OSError):
        link.send(b"%d" % code)
    os._exit(0)


def _become(program, message, descriptors):
    folder, variables, arguments = json.loads(message)
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    for number, descriptor in enumerate(descriptors[:3]):
        os.dup2(descriptor, number)
        os.close(descriptor)
    if os.environ.pop("PRELOADED_TERMINAL", None):
        take_terminal()
    sys.stdin = sys.__stdin__ = os.fdopen(0, closefd=False)
    sys.stdout = sys.__stdout__ = os.fdopen(1, "w", closefd=False)
    sys.stderr = sys.__stderr__ = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
    sys.argv[1:] = [str(descriptors[3]), str(os.getppid())] if program == WORKER else arguments
    runpy.run_module(program, run_name="__main__")


def main(program, listener):
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    link = _wait_for_a_fork_to_be_wanted(program, listener)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        link.send(b"!")
        message, descriptors, *_ = socket.recv_fds(link, 1_000_000, 4)
    except OSError:
        message = b""
    if not message:  # It was only `wait_until_loaded`, or the asker has been killed.
        os._exit(0)
    if child := os.fork():
        for descriptor in descriptors:
            os.close(descriptor)
        _report_on(child, link)
    link.close()
    _become(program, message, descriptors)


if __name__ == "__main__":
    main(sys.argv[1], socket.socket(fileno=int(sys.argv[2])))
