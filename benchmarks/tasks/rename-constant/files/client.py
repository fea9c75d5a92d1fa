import settings


def attempts():
    return list(range(settings.MAX))
