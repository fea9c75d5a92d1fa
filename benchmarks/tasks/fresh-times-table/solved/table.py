import argparse


def main():
    parser = argparse.ArgumentParser(description="Print a times table.")
    parser.add_argument("number", type=int)
    parser.add_argument("--upto", type=int, default=10)
    args = parser.parse_args()
    for factor in range(1, args.upto + 1):
        print(f"{args.number} x {factor} = {args.number * factor}")


if __name__ == "__main__":
    main()
