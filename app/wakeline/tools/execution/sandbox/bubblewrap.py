"""Finding bubblewrap, and trying whether it works on this machine."""

import shutil
import subprocess
import sys

ON_LINUX = sys.platform == "linux"
TRIAL_TIMEOUT_S = 10
# With only these, a command can write nowhere, has no network, and sees no other process.
ISOLATION = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-all", "--cap-drop", "ALL")
_LONGEST_CAUSE_CHARACTERS = 200


class UnavailableError(Exception):
    """There can be no sandbox here. The message says why."""


def find_bubblewrap() -> str:
    """Return the path of a bubblewrap that has just confined a trial command. Raise UnavailableError if none can."""
    if not ON_LINUX:
        raise UnavailableError("it needs Linux")
    program = shutil.which("bwrap")
    if not program:
        raise UnavailableError("bubblewrap (bwrap) is not installed")
    try:
        trial = subprocess.run(
            [program, *ISOLATION, "true"], stdin=subprocess.DEVNULL, capture_output=True, timeout=TRIAL_TIMEOUT_S
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UnavailableError(f"bubblewrap cannot be run ({error})") from None
    if trial.returncode:
        raise UnavailableError(f"bubblewrap fails here ({cause_of_failure(trial)})")
    return program


def cause_of_failure(trial: subprocess.CompletedProcess[bytes]) -> str:
    """Return the start of what a program printed on standard error, as one line."""
    return " ".join(trial.stderr.decode(errors="replace").split())[:_LONGEST_CAUSE_CHARACTERS]
