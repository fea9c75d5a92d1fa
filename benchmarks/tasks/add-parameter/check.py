from format import format_percent, format_price

assert (format_price(2), format_price(2.5, currency="£"), format_percent(0.5)) == ("$2.00", "£2.50", "50%")
