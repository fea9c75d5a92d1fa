import csv


def total_rain(path):
    total = 0
    with open(path, newline="") as handle:
        for row in csv.DictReader(handle):
            total += row["mm"]
    return total


if __name__ == "__main__":
    print("Total rain:", total_rain("week.csv"), "mm")
