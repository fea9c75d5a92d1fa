"""A network that holds nothing but a loopback, for all of one session's sandboxed commands to share.

It is a Linux network namespace. Our descriptors of it keep it in being, so it needs no process and ends with ours.
"""

import os
import shutil
import socket
import subprocess
import sys

from wakeline.tools.execution.sandbox.bubblewrap import cause_of_failure

# A socket stays in the network where it was made, whichever process it is then handed to.
_HAND_OVER = """
import os, socket
inside = socket.socket()
namespaces = [os.open(f"/proc/self/ns/{kind}", os.O_RDONLY) for kind in ("user", "net")]
socket.send_fds(socket.socket(fileno=0), [b"."], [inside.fileno(), *namespaces])
"""
_LONGEST_WAIT_S = 30


class Loopback:
    def __init__(self, bubblewrap: str) -> None:
        """Raise OSError, with the cause, if this machine cannot make one."""
        nsenter = shutil.which("nsenter")
        if not nsenter:
            raise OSError("nsenter, of util-linux, is not installed")
        in_a_new_network = [bubblewrap, "--dev-bind", "/", "/", "--unshare-user", "--unshare-net", "--"]
        first_socket, self._namespaces = _hand_over(in_a_new_network)
        self._spare_sockets = [first_socket]
        user, network = (f"/proc/{os.getpid()}/fd/{descriptor}" for descriptor in self._namespaces)
        self.prefix = [nsenter, f"--user={user}", f"--net={network}", "--preserve-credentials", "--"]
        try:
            _run([*self.prefix, bubblewrap, "--dev-bind", "/", "/", "--unshare-all", "--share-net", "true"])
        except OSError:
            self.close()
            raise

    def listen(self, port: int) -> socket.socket:
        """Listen on a port of this loopback. Port 0 stands for any that is free."""
        if self._spare_sockets:
            listener = self._spare_sockets.pop()
        else:
            listener, namespaces = _hand_over(self.prefix)
            for descriptor in namespaces:
                os.close(descriptor)
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind(("127.0.0.1", port))
            listener.listen(socket.SOMAXCONN)
        except OSError:
            listener.close()
            raise
        listener.setblocking(False)
        return listener

    def close(self) -> None:
        for unused in self._spare_sockets:
            unused.close()
        for descriptor in self._namespaces:
            os.close(descriptor)


def _hand_over(prefix: list[str]) -> tuple[socket.socket, list[int]]:
    """Return a socket made by a process that `prefix` starts, and descriptors of its user and network namespaces."""
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            _run([*prefix, sys.executable, "-I", "-S", "-c", _HAND_OVER], stdin=theirs.fileno())
        _, descriptors, _, _ = socket.recv_fds(ours, bufsize=1, maxfds=3)
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    inside, *namespaces = descriptors
    return socket.socket(fileno=inside), namespaces


def _run(command: list[str], stdin: int = subprocess.DEVNULL) -> None:
    try:
        finished = subprocess.run(command, stdin=stdin, capture_output=True, cwd="/", timeout=_LONGEST_WAIT_S)
    except subprocess.TimeoutExpired:
        raise OSError("making it took too long") from None
    if finished.returncode:
        raise OSError(cause_of_failure(finished))
