def format_price(amount):
    return f"${amount:.2f}"


def format_percent(share):
    return f"{share * 100:.0f}%"
