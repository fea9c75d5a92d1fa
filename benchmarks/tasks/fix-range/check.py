from series.sums import sum_to

assert [sum_to(n) for n in (0, 1, 4, 100)] == [0, 1, 10, 5050]
