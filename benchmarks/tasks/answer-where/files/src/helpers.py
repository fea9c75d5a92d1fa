def parse_date(text):
    return tuple(map(int, text.split("-")))
