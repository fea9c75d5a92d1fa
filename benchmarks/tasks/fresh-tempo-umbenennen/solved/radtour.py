from tempo import tempo_kmh

ETAPPEN = [("Hinweg", 18, 60), ("Heimweg", 18, 45)]

for name, kilometer, minuten in ETAPPEN:
    print(f"{name}: {tempo_kmh(kilometer, minuten):.1f} km/h")
