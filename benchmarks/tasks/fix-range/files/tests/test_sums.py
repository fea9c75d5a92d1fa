import unittest

from series.sums import sum_to


class SumTest(unittest.TestCase):
    def test_includes_the_end(self):
        self.assertEqual(sum_to(4), 10)
