from src.helpers import parse_date

print(parse_date("2024-01-02"))
