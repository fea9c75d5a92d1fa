from packing import cartons_needed
from slip import packing_slip

for eggs, cartons in [(0, 0), (1, 1), (12, 1), (13, 2), (24, 2), (30, 3), (36, 3), (121, 11)]:
    assert cartons_needed(eggs) == cartons, eggs
assert "30 eggs, 3 cartons" in packing_slip("Shop", 30)
