import sys

answer = sys.stdin.buffer.read().decode("utf-8", "replace").replace("\\_", "_")
assert "GALLERY_TILE_PX" in answer.upper()
