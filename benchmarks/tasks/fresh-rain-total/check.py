import subprocess
import sys
import tempfile
from pathlib import Path

from rain import total_rain

result = subprocess.run([sys.executable, "-B", "rain.py"], capture_output=True, text=True, timeout=5, check=True)
assert "20.75" in result.stdout, result.stdout
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "other.csv")
    path.write_text("day,mm\nSat,0.5\nSun,7\n")
    assert total_rain(str(path)) == 7.5
