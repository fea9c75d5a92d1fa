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
from collections.abc import Callable
from contextlib import suppress
from typing import Any

# These are the starts of the names of Python's audit events.
STARTS_A_PROGRAM = ("subprocess.Popen", "os.exec", "os.fork", "os.posix_spawn", "os.spawn", "os.system")
HAS_AN_EFFECT = ("open", "os.", "shutil.", "socket.", "sqlite3.")
WAIT_FOR_CHILDREN_S = 5


class ToolError(Exception):
    """A tool that the cell called failed, or was refused."""


def advice_for(error: BaseException) -> str:
    """Return a line for a model that has brought a habit from notebooks, or "" for any other error."""
    if isinstance(error, SyntaxError) and (error.text or "").lstrip().startswith(("!", "%")):
        return 'This is no notebook. Run a command with execute_command("...").\n'
    if isinstance(error, ModuleNotFoundError):
        return f"{error.name} is not in the project's environment. Use the standard library, if that will do.\n"
    return ""


def print_traceback(error: BaseException) -> None:
    """Print a cell's error without this script's own frames."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if frame.filename != __file__]
    print("".join(report.format()) + advice_for(error), end="", file=sys.__stderr__)


def system(command: str) -> int:
    """Do as `os.system` does. That ignores SIGINT while it waits, so a cell would never learn that it is stopped."""
    shell = os.posix_spawn("/bin/sh", ["sh", "-c", command], os.environ)
    _, status = os.waitpid(shell, 0)
    return status


class Kernel:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self.socket = socket.socket(fileno=descriptor)
        self.pid = os.getpid()
        self.module = types.ModuleType("__main__")  # It is a real one, so that pickle finds the cells' classes.
        self.cells: queue.Queue[dict[str, Any]] = queue.Queue()
        self.tool_results: queue.Queue[dict[str, Any]] = queue.Queue()
        self.one_call_at_a_time = threading.Lock()
        self.cell_count = 0
        self.call_count = 0
        self.running = False
        self.children_stopped = threading.Event()
        self.earlier_threads: set[threading.Thread] = set()  # those that the present cell did not start
        self.stopped_threads: set[threading.Thread] = set()
        self.has_audit_hook = False

    def is_in_a_fork(self) -> bool:
        """Tell whether this is running in a child process that a cell forked."""
        return os.getpid() != self.pid

    def listen(self) -> None:
        with suppress(OSError):
            for line in self.socket.makefile("rb"):
                message = json.loads(line)
                if "children_stopped" in message:
                    self.children_stopped.set()
                elif "code" in message:
                    self.cells.put(message)
                else:
                    self.tool_results.put(message)
        os.killpg(0, signal.SIGKILL)  # wakeline has gone, and nobody would see what this does.

    def send(self, **message: Any) -> None:
        for stream in (sys.stdout, sys.stderr):
            with suppress(Exception):
                stream.flush()
        self.socket.sendall(json.dumps(message, default=str, allow_nan=False).encode() + b"\n")

    def on_interrupt(self, *_: object) -> None:
        if not self.running:
            return
        if not self.is_in_a_fork():
            self.stopped_threads |= set(threading.enumerate()) - self.earlier_threads
            # A hook slows everything a little and cannot be removed, so it is not added until now.
            if not self.has_audit_hook:
                self.has_audit_hook = True
                sys.addaudithook(self.refuse_to_go_on)
            self.socket.sendall(b'{"stopping": true}\n')
            self.children_stopped.wait(WAIT_FOR_CHILDREN_S)
        raise KeyboardInterrupt

    def refuse_to_go_on(self, event: str, _: object) -> None:
        """Keep a stopped cell and its threads from doing more. While it handles an exception it may tidy up."""
        if event.startswith(STARTS_A_PROGRAM + HAS_AN_EFFECT) and threading.current_thread() in self.stopped_threads:
            is_tidying = sys.exc_info()[0] is not None
            if event.startswith(STARTS_A_PROGRAM) or not is_tidying:
                raise KeyboardInterrupt("The cell was stopped.")

    def make_tool_function(self, name: str, parameters: list[str]) -> Callable[..., str]:
        def call(*values: Any, **arguments: Any) -> str:
            if len(values) > len(parameters):
                raise TypeError(f"{name} takes: {', '.join(parameters)}")
            positional = dict(zip(parameters, values))  # noqa: B905
            return self.call_tool(name, {**positional, **arguments})

        call.__name__ = call.__qualname__ = name
        return call

    def call_tool(self, name: str, arguments: dict[str, Any]) -> str:
        with self.one_call_at_a_time:
            if not self.running or self.is_in_a_fork():
                raise ToolError("Tools can be called only by the cell's own process, while the cell runs.")
            self.call_count += 1
            self.send(tool=name, arguments=arguments, number=self.call_count)
            result = self.tool_results.get()
            while result["number"] != self.call_count:  # It is for an earlier call, which was interrupted.
                result = self.tool_results.get()
        if not result["ok"]:
            raise ToolError(result["output"])
        return str(result["output"])

    def execute(self, code: str) -> None:
        """Run a cell's code. If its last statement is an expression, print the value, as a notebook would."""
        self.cell_count += 1
        name = f"<cell {self.cell_count}>"
        variables = vars(self.module)
        linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)  # Tracebacks quote from it.
        tree = compile(code, name, "exec", flags=ast.PyCF_ONLY_AST, dont_inherit=True)
        assert isinstance(tree, ast.Module)
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        exec(compile(tree, name, "exec", dont_inherit=True), variables)
        if isinstance(last, ast.Expr):
            value = eval(compile(ast.Expression(last.value), name, "eval", dont_inherit=True), variables)
            if value is not None:
                print(value if isinstance(value, str) else repr(value))

    def become_main_program(self) -> None:
        """Make the process look to the cells like a Python that was started in the workspace with no script."""
        sys.modules["wakeline_kernel"] = sys.modules["__main__"]
        sys.modules["__main__"] = self.module
        own_folder = os.path.realpath(os.path.dirname(__file__))  # noqa: PTH120
        other_folders = [folder for folder in sys.path if os.path.realpath(folder) != own_folder]
        sys.path[:] = [os.getcwd(), *other_folders]  # noqa: PTH109
        del sys.argv[1:]

    def prepare_for(self, cell: dict[str, Any]) -> None:
        os.environ.update(cell["environment"])
        functions = {name: self.make_tool_function(name, parameters) for name, parameters in cell["tools"].items()}
        # As built-ins they come back when a cell has used one's name for something else, and deletes that.
        vars(sys.modules["builtins"]).update(functions, ToolError=ToolError)
        if sys.stdout.closed:  # An earlier cell has closed it.
            sys.stdout = os.fdopen(1, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False)
        self.children_stopped.clear()
        self.earlier_threads = set(threading.enumerate()) - {threading.main_thread()}

    def run_cell(self, code: str) -> bool:
        """Run a cell, print any error, and tell whether it succeeded."""
        try:
            # This `try` lies inside the other, so that an interrupt is caught for as long as `running` is set.
            try:
                self.running = True
                self.execute(code)
            finally:
                self.running = False
                self.stopped_threads.discard(threading.main_thread())
        except SystemExit as error:
            if error.code:
                print(f"SystemExit: {error.code}", file=sys.__stderr__)
                return False
        except BaseException as error:
            print_traceback(error)
            return False
        return True

    def serve(self) -> None:
        signal.signal(signal.SIGINT, self.on_interrupt)
        threading.Thread(target=self.listen, daemon=True).start()
        self.become_main_program()
        os.system = system  # type: ignore[assignment]
        while True:
            cell = self.cells.get()
            self.prepare_for(cell)
            ok = self.run_cell(cell["code"])
            if self.is_in_a_fork():
                os._exit(0)
            self.send(ok=ok)


if __name__ == "__main__":
    Kernel(int(sys.argv[1])).serve()
