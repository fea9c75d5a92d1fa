from models import Usr


def guest():
    return Usr("guest")
