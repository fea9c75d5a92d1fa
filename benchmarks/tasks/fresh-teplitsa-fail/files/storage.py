EXTENSION = ".tsv"


def save_reading(value, name="readings"):
    with open(name + EXTENSION, "a", encoding="utf-8") as handle:
        handle.write(f"temperature\t{value}\n")
