from numbers_util import count_positive, largest

assert (largest([]), largest([-3, -1, -2]), count_positive([1, 0, 2])) == (None, -1, 2)
