def invoice_total(lines):
    return sum(price * quantity for price, quantity in lines)
