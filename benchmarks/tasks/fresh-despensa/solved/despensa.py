EJEMPLO = {"sal": 0, "arroz": 3, "harina": 0, "lentejas": 2}


def reponer(despensa, producto, cantidad):
    despensa[producto] = despensa.get(producto, 0) + cantidad


def total_unidades(despensa):
    return sum(despensa.values())


def agotados(despensa):
    return sorted(producto for producto, cantidad in despensa.items() if cantidad == 0)
