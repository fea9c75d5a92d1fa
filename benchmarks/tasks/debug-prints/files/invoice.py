def invoice_total(lines):
    print("DEBUG lines", lines)
    total = 0
    for price, quantity in lines:
        total += price * quantity
        print("DEBUG total", total)
    return total
