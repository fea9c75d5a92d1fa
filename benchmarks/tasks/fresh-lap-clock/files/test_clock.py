import unittest

from clock import best_lap, format_lap


class ClockTest(unittest.TestCase):
    def test_ordinary_lap(self):
        self.assertEqual(format_lap(95), "1:35")

    def test_just_past_the_minute(self):
        self.assertEqual(format_lap(124), "2:04")

    def test_best_lap(self):
        self.assertEqual(best_lap([95, 82, 110]), "1:22")


if __name__ == "__main__":
    unittest.main()
