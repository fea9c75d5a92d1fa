import units

assert (units.hours_to_minutes(2), units.stones_to_kg(1), units.miles_to_km(1)) == (120, 6.35, 1.609)
assert sum("_to_" in name for name in dir(units)) == 16
