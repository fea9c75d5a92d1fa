import subprocess
import tempfile
from pathlib import Path

script = Path("keepcopy.sh").read_bytes()
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "keepcopy.sh").write_bytes(script)
    Path(folder, "old stuff").mkdir()
    for name in ["plain.txt", "trip plan.txt", "old stuff/my long list.txt"]:
        source = Path(folder, name)
        source.write_text(name)
        subprocess.run(["bash", "keepcopy.sh", name], cwd=folder, timeout=3, check=True)
        assert Path(folder, "copies", source.name + ".bak").read_text() == name
        assert source.read_text() == name
