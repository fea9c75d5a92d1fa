from cart import calc


def receipt(prices):
    return f"Total: {calc(prices)}"
