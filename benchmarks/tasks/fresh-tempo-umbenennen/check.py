import re
import subprocess
import sys
from pathlib import Path

import tempo

assert tempo.tempo_kmh(10, 30) == 20
assert not hasattr(tempo, "rechne")
code = re.sub(r"#.*", "", Path("radtour.py").read_text(encoding="utf-8"))
assert "tempo_kmh" in code and not re.search(r"\brechne\b", code)
result = subprocess.run([sys.executable, "-B", "radtour.py"], capture_output=True, text=True, timeout=5, check=True)
assert result.stdout.splitlines() == ["Hinweg: 18.0 km/h", "Heimweg: 24.0 km/h"]
