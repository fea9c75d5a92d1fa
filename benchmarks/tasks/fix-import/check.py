import json

from report import report

assert json.loads(report([1, 5])) == {"count": 2, "best": 5}
