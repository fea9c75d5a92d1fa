EGGS_PER_CARTON = 12


def cartons_needed(eggs):
    return eggs // EGGS_PER_CARTON
