def square(n):
    return n * n


def is_negative(n):
    return n < 0
