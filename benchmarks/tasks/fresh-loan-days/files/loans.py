from rules import BASE_DAYS, EXTRA_DAYS


def loan_days(item, member):
    days = BASE_DAYS[item]
    if item != "magazine":
        days += EXTRA_DAYS[member]
    return days
