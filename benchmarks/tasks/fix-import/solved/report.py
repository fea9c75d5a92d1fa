import json


def report(scores):
    return json.dumps({"count": len(scores), "best": max(scores)})


if __name__ == "__main__":
    print(report([3, 9, 4]))
