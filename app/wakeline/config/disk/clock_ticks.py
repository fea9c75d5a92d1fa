"""How far a file's time stamp can be trusted. A second change within one tick of the disk's clock does not alter it."""

_FINE_TICK_NS = 20_000_000
_COARSE_TICK_NS = 2_000_000_000
_HUNDREDTH_OF_A_SECOND_NS = 10_000_000


def tick_ns(time_stamp_ns: int) -> int:
    """Return how long a tick may last on the disk that gave this time stamp. A round one suggests a coarse clock."""
    if time_stamp_ns % _HUNDREDTH_OF_A_SECOND_NS == 0:
        return _COARSE_TICK_NS
    return _FINE_TICK_NS
