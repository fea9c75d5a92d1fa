from packing import cartons_needed


def packing_slip(shop, eggs):
    return f"{shop}: {eggs} eggs, {cartons_needed(eggs)} cartons"


if __name__ == "__main__":
    print(packing_slip("Corner Bakery", 30))
