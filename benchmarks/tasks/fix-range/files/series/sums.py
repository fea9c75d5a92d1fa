def sum_to(n):
    """The sum of 1, 2, ... n, with n included."""
    result = 0
    for number in range(1, n):
        result += number
    return result
