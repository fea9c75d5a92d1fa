from temperature import to_fahrenheit

assert to_fahrenheit(100) == 212, f"expected 212, got {to_fahrenheit(100)}"
