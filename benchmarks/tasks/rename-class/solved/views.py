from models import User


def guest():
    return User("guest")
