"""Reading the time for a node."""

import locale
from datetime import UTC, datetime, timedelta

from wakeline.core.values import Json
from wakeline.engine.runtime import Runtime


async def read_utc_time(_: Runtime) -> Json:
    return {"iso": datetime.now(UTC).isoformat()}


async def read_local_time(_: Runtime) -> Json:
    now = datetime.now().astimezone()
    offset = now.utcoffset() or timedelta()
    return {
        "iso": now.isoformat(),
        "timezone": now.tzname(),
        "utc_offset_minutes": offset // timedelta(minutes=1),
        "locale": locale.setlocale(locale.LC_CTYPE).partition(".")[0],
    }
