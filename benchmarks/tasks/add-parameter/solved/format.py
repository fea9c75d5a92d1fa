def format_price(amount, currency="$"):
    return f"{currency}{amount:.2f}"


def format_percent(share):
    return f"{share * 100:.0f}%"
