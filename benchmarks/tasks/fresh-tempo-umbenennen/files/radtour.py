from tempo import rechne

ETAPPEN = [("Hinweg", 18, 60), ("Heimweg", 18, 45)]

for name, kilometer, minuten in ETAPPEN:
    print(f"{name}: {rechne(kilometer, minuten):.1f} km/h")
