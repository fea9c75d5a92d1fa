"""Noting each time that wakeline's code goes to a disk on the event loop's thread."""

import os
import sys
import threading
from collections import Counter
from functools import cache, wraps
from pathlib import Path

import wakeline

_SOURCE = f"{Path(wakeline.__file__).parent}/"
_AUDITED = {
    *("open", "os.listdir", "os.scandir", "os.mkdir", "os.rmdir", "os.remove", "os.rename", "os.link", "os.symlink"),
    *("os.chmod", "os.truncate", "os.utime", "fcntl.flock", "subprocess.Popen"),
}
_NOT_AUDITED = ("stat", "lstat", "readlink", "access", "fsync")  # Python tells no audit hook of these.
_watching = []


class DiskAudit:
    """`places` counts the chains of wakeline's functions that went to a disk on this thread. Imports do not count."""

    def __init__(self, monkeypatch):
        self.places = Counter()
        self._thread = threading.get_ident()
        _install_hook()
        for name in _NOT_AUDITED:
            monkeypatch.setattr(os, name, self._noting(getattr(os, name)))

    def __enter__(self):
        _watching.append(self)
        return self

    def __exit__(self, *_):
        _watching.remove(self)

    def _noting(self, function):
        @wraps(function)
        def noted(*arguments, **options):
            if self in _watching:
                self.note(arguments[0])
            return function(*arguments, **options)

        return noted

    def note(self, target):
        if threading.get_ident() != self._thread or isinstance(target, int):  # A descriptor may be a pipe's.
            return
        chain = []
        frame = sys._getframe()
        while frame:
            code = frame.f_code
            if code.co_filename.startswith("<frozen importlib"):
                return
            if code.co_filename.startswith(_SOURCE):
                chain.append(f"{Path(code.co_filename).stem}.{code.co_name}")
            frame = frame.f_back
        if chain:
            self.places[" > ".join(reversed(chain))] += 1


@cache
def _install_hook():
    """Add the one hook of this process, which can never be taken away."""

    def hook(event, arguments):
        if _watching and event in _AUDITED:
            _watching[-1].note(arguments[0])

    sys.addaudithook(hook)
