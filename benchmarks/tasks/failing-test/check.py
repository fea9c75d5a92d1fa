from temperature import to_fahrenheit, to_kelvin

assert (to_fahrenheit(0), to_fahrenheit(-40), to_kelvin(0)) == (32, -40, 273.15)
