"""Runs cells, as a script of the project's own Python. So it needs only the standard library, of 3.8 or later.

It talks to wakeline in lines of JSON over the socket whose descriptor is its argument.
"""

from __future__ import annotations

import ast
import json
import linecache
import os
import queue
import signal
import socket
import sys
import threading
import traceback
import types
from contextlib import suppress
from typing import Any

# These are Python's audit events.
STARTS_A_PROGRAM = ("subprocess.Popen", "os.exec", "os.fork", "os.posix_spawn", "os.spawn", "os.system")
HAS_AN_EFFECT = ("open", "os.", "shutil.", "socket.", "sqlite3.")


class ToolError(Exception):
    """A tool that the cell called failed, or was refused."""


def advice(error: BaseException) -> str:
    """For the habits that models bring from notebooks."""
    if isinstance(error, SyntaxError) and (error.text or "").lstrip().startswith(("!", "%")):
        return 'This is no notebook. Run a command with execute_command("...").\n'
    if isinstance(error, ModuleNotFoundError):
        return f"{error.name} is not in the project's environment. Use the standard library, if that will do.\n"
    return ""


def system(command: str) -> int:
    """Stand in for `os.system`, which ignores SIGINT while it waits, so that a cell would never learn of its stop."""
    shell = os.posix_spawn("/bin/sh", ["sh", "-c", command], os.environ)
    return os.waitpid(shell, 0)[1]


class Kernel:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self.socket = socket.socket(fileno=descriptor)
        self.cells: queue.Queue[dict[str, Any]] = queue.Queue()
        self.results: queue.Queue[dict[str, Any]] = queue.Queue()
        self.one_call = threading.Lock()
        self.running = False
        self.children_stopped = threading.Event()
        self.earlier_threads: set[threading.Thread] = set()  # those that the present cell did not start
        self.stopped_threads: set[threading.Thread] = set()
        self.audits = False
        self.count = self.calls = 0
        self.pid = os.getpid()
        self.module = types.ModuleType("__main__")  # a real one, so that pickle finds the cells' classes

    def listen(self) -> None:
        with suppress(OSError):
            for line in self.socket.makefile("rb"):
                message = json.loads(line)
                if "children_stopped" in message:
                    self.children_stopped.set()
                else:
                    (self.cells if "code" in message else self.results).put(message)
        os.killpg(0, signal.SIGKILL)  # wakeline has gone, and nobody would see what this does

    def send(self, **message: Any) -> None:
        for stream in (sys.stdout, sys.stderr):
            with suppress(Exception):
                stream.flush()
        self.socket.sendall(json.dumps(message, default=str, allow_nan=False).encode() + b"\n")

    def on_interrupt(self, *_: object) -> None:
        if not self.running:
            return
        if os.getpid() == self.pid:
            self.stopped_threads |= set(threading.enumerate()) - self.earlier_threads
            if not self.audits:  # A hook slows everything a little and cannot be removed, so it waits until now.
                self.audits = True
                sys.addaudithook(self.refuse_to_go_on)
            self.socket.sendall(b'{"stopping": true}\n')
            self.children_stopped.wait(5)
        raise KeyboardInterrupt

    def refuse_to_go_on(self, event: str, _: object) -> None:
        """Keep a stopped cell and its threads from doing more. While it handles an exception it may tidy up."""
        if event.startswith(STARTS_A_PROGRAM + HAS_AN_EFFECT) and threading.current_thread() in self.stopped_threads:
            is_tidying = sys.exc_info()[0] is not None
            if event.startswith(STARTS_A_PROGRAM) or not is_tidying:
                raise KeyboardInterrupt("The cell was stopped.")

    def function(self, name: str, parameters: list[str]) -> Any:
        def call(*values: Any, **arguments: Any) -> str:
            if len(values) > len(parameters):
                raise TypeError(f"{name} takes: {', '.join(parameters)}")
            with self.one_call:
                if not self.running or os.getpid() != self.pid:
                    raise ToolError("Tools can be called only by the cell's own process, while the cell runs.")
                self.calls += 1
                self.send(tool=name, arguments={**dict(zip(parameters, values)), **arguments}, number=self.calls)  # noqa: B905
                while (result := self.results.get())["number"] != self.calls:
                    pass  # for a call that was interrupted
            if not result["ok"]:
                raise ToolError(result["output"])
            return str(result["output"])

        call.__name__ = call.__qualname__ = name
        return call

    def execute(self, code: str) -> None:
        self.count += 1
        name, names = f"<cell {self.count}>", vars(self.module)
        linecache.cache[name] = len(code), None, code.splitlines(True), name
        tree = compile(code, name, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
        assert isinstance(tree, ast.Module)
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        exec(compile(tree, name, "exec", dont_inherit=True), names)
        if isinstance(last, ast.Expr):
            value = eval(compile(ast.Expression(last.value), name, "eval", dont_inherit=True), names)
            if value is not None:
                print(value if isinstance(value, str) else repr(value))

    def serve(self) -> None:
        signal.signal(signal.SIGINT, self.on_interrupt)
        threading.Thread(target=self.listen, daemon=True).start()
        sys.modules["wakeline_kernel"], sys.modules["__main__"] = sys.modules["__main__"], self.module
        own = os.path.realpath(os.path.dirname(__file__))  # noqa: PTH120
        sys.path[:] = [os.getcwd(), *(each for each in sys.path if os.path.realpath(each) != own)]  # noqa: PTH109
        del sys.argv[1:]
        os.system = system  # type: ignore[assignment]
        while True:
            cell = self.cells.get()
            os.environ.update(cell["environment"])
            functions = {name: self.function(name, parameters) for name, parameters in cell["tools"].items()}
            # As built-ins they come back when a cell has used one's name for something else, and deletes that.
            vars(sys.modules["builtins"]).update(functions, ToolError=ToolError)
            if sys.stdout.closed:
                sys.stdout = os.fdopen(1, "w", 1, "utf-8", "backslashreplace", closefd=False)
            self.children_stopped.clear()
            self.earlier_threads = set(threading.enumerate()) - {threading.main_thread()}
            ok = False
            try:
                try:
                    self.running = True
                    self.execute(cell["code"])
                    ok = True
                finally:
                    self.running = False
                    self.stopped_threads.discard(threading.main_thread())
            except SystemExit as leaving:
                if not (ok := not leaving.code):
                    print(f"SystemExit: {leaving.code}", file=sys.__stderr__)
            except BaseException as error:
                report = traceback.TracebackException.from_exception(error)
                report.stack[:] = [frame for frame in report.stack if frame.filename != __file__]
                print("".join(report.format()) + advice(error), end="", file=sys.__stderr__)
            if os.getpid() != self.pid:  # a child that the cell forked
                os._exit(0)
            self.send(ok=ok)


if __name__ == "__main__":
    Kernel(int(sys.argv[1])).serve()
