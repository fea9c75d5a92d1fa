"""A QR code in characters, two of its rows to a line."""

import segno

_BLOCKS = {(0, 0): " ", (1, 0): "▀", (0, 1): "▄", (1, 1): "█"}  # The keys say whether the top and the bottom are dark.


def qr_lines(text: str) -> list[str]:
    """Return the lines of a QR code for the text. They must be shown as black on white."""
    code = segno.make_qr(text, error="l", boost_error=False)
    rows = [list(row) for row in code.matrix_iter(border=2)]
    rows.append([0] * len(rows[0]))  # A code has an odd number of rows.
    lines = []
    for top, bottom in zip(rows[::2], rows[1::2], strict=True):
        lines.append("".join(_BLOCKS[halves] for halves in zip(top, bottom, strict=True)))
    return lines
