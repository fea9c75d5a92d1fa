import sys

answer = sys.stdin.buffer.read().decode("utf-8", "replace").lower()
assert "greenhouse.tsv" in answer
