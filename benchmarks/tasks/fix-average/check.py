from stats import average, total

assert (total([4, 5]), average([2, 4, 6]), average([1, 2]), average([7])) == (9, 4, 1.5, 7)
