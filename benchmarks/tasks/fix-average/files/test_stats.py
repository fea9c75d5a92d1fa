from stats import average, total

assert total([1, 2, 3]) == 6
assert average([2, 4, 6]) == 4, average([2, 4, 6])
print("ok")
