from pathlib import Path

from invoice import invoice_total

assert invoice_total([(2, 3), (1, 4)]) == 10
assert "print" not in Path("invoice.py").read_text()
