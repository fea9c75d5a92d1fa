PRICES = {"milk tea": 12, "green tea": 8, "pudding": 5}


def order_total(items):
    print("DEBUG items:", items)
    total = 0
    for item in items:
        total += PRICES[item]
        print("DEBUG running total:", total)
    if total >= 30:
        print("DEBUG discount branch")
        total -= 4
    return total


if __name__ == "__main__":
    print("Welcome!")
    print("Total:", order_total(["milk tea", "milk tea", "green tea"]))
