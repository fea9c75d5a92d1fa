def format_lap(total_seconds):
    minutes, seconds = divmod(total_seconds, 60)
    return f"{minutes}:{seconds}"


def best_lap(laps):
    return format_lap(min(laps))
