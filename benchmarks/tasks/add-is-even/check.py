from mathx import is_even, is_negative, square

assert (is_even(4), is_even(7), is_even(0), square(3), is_negative(-1)) == (True, False, True, 9, True)
