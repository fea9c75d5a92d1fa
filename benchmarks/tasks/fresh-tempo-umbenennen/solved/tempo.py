def tempo_kmh(kilometer, minuten):
    return kilometer * 60 / minuten
