def square(n):
    return n * n


def is_negative(n):
    return n < 0


def is_even(n):
    return n % 2 == 0
