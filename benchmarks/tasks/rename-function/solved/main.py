from cart import compute_total


def receipt(prices):
    return f"Total: {compute_total(prices)}"
