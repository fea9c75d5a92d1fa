from clock import best_lap, format_lap

for seconds, text in [(95, "1:35"), (124, "2:04"), (60, "1:00"), (9, "0:09"), (730, "12:10")]:
    assert format_lap(seconds) == text, seconds
assert best_lap([95, 82, 110]) == "1:22"
assert best_lap([70, 61]) == "1:01"
