import argparse


def main():
    parser = argparse.ArgumentParser(description="Print a times table.")
    parser.add_argument("number", type=int)
    args = parser.parse_args()
    for factor in range(1, 11):
        print(f"{args.number} x {factor} = {args.number * factor}")


if __name__ == "__main__":
    main()
