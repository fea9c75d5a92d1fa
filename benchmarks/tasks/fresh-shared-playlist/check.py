from playlist import Playlist

first = Playlist("A")
first.add("one")
second = Playlist("B")
second.add("two")
first.add("three")
assert first.describe() == "A: one, three"
assert second.describe() == "B: two"
assert list(Playlist("C").songs) == []
