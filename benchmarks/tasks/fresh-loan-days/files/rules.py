BASE_DAYS = {"book": 28, "magazine": 10, "dvd": 6}
EXTRA_DAYS = {"adult": 0, "student": 11, "staff": 20}
