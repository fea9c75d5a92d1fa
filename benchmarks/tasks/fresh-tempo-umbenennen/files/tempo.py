def rechne(kilometer, minuten):
    return kilometer * 60 / minuten
