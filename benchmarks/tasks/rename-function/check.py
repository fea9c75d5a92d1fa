import cart
import main

assert (cart.compute_total([1, 2]), main.receipt([4, 5])) == (3, "Total: 9")
assert not hasattr(cart, "calc")
