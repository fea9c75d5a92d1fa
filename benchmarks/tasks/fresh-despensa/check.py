from despensa import agotados, reponer, total_unidades

stock = {"vino": 0, "pan": 2, "aceite": 0, "miel": 0}
assert agotados(stock) == ["aceite", "miel", "vino"]
assert stock == {"vino": 0, "pan": 2, "aceite": 0, "miel": 0}
assert agotados({"pan": 1}) == []
assert agotados({}) == []
reponer(stock, "miel", 4)
assert total_unidades(stock) == 6
assert agotados(stock) == ["aceite", "vino"]
