"""A QR code in characters, two of its rows to a line."""

import segno

_BLOCKS = {(0, 0): " ", (1, 0): "▀", (0, 1): "▄", (1, 1): "█"}


def qr_lines(text: str) -> list[str]:
    """To be shown as black on white."""
    rows = [list(row) for row in segno.make_qr(text, error="l", boost_error=False).matrix_iter(border=2)]
    rows.append([0] * len(rows[0]))
    return [
        "".join(map(_BLOCKS.__getitem__, zip(*pair, strict=True))) for pair in zip(rows[::2], rows[1::2], strict=False)
    ]
