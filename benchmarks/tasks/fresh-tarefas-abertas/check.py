import sqlite3
from pathlib import Path

db = sqlite3.connect(":memory:")
db.executescript(Path("esquema.sql").read_text(encoding="utf-8"))
db.execute("INSERT INTO tarefas VALUES (4, 'Varrer', '2024-05-01'), (5, 'Regar', NULL)")
rows = db.execute(Path("abertas.sql").read_text(encoding="utf-8")).fetchall()
assert [row[:2] for row in rows] == [(1, "Pintar o muro"), (3, "Limpar a calha"), (5, "Regar")], rows
