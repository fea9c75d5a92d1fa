"""Work that a widget waits for without holding up the app."""

import weakref
from collections.abc import Callable, Coroutine
from typing import Any

from textual.dom import DOMNode

from wakeline.core.errors import WakelineError

Work = Coroutine[Any, Any, object]


def start_worker(
    owner: DOMNode, work: Work, *, exclusive_group: str = "", on_error: Callable[[str], object] | None = None
) -> None:
    """Run `work` until it ends, `owner` is removed, or other work is started in the same `exclusive_group`.

    `on_error` is given the message of an expected error, which would otherwise end the app.
    """

    async def run() -> None:
        try:
            await work
        except WakelineError as error:
            if not on_error:
                raise
            on_error(str(error))

    weakref.finalize(run, work.close)  # The work may be replaced before it has begun.
    owner.run_worker(run, group=exclusive_group or "default", exclusive=bool(exclusive_group))  # type: ignore[arg-type]
