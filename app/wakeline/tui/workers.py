"""Work that a widget waits for without holding up the app."""

import weakref
from collections.abc import Callable, Coroutine
from typing import Any

from textual.dom import DOMNode

from wakeline.core.errors import WakelineError

Work = Coroutine[Any, Any, object]


def start(owner: DOMNode, work: Work, *, instead_of: str = "", refused: Callable[[str], object] | None = None) -> None:
    """It ends with `owner`, or when more work comes under the name `instead_of`. `refused` is told of an error."""

    async def run() -> None:
        try:
            await work
        except WakelineError as error:
            if not refused:
                raise
            refused(str(error))

    weakref.finalize(run, work.close)  # It may be replaced before it has begun.
    owner.run_worker(run, group=instead_of or "default", exclusive=bool(instead_of))  # type: ignore[arg-type]
