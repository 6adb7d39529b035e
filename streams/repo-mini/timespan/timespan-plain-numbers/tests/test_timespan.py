import unittest

import timespan


class TimespanTest(unittest.TestCase):
    def test_parse(self):
        self.assertEqual(timespan.parse("1h30m"), 5400)

    def test_typing_mistakes_are_refused(self):
        for text in ["", "h", "1h30", "1 5m", "5x"]:
            self.assertRaises(ValueError, timespan.parse, text)

    def test_show(self):
        self.assertEqual(timespan.show(3605), "1h5s")
        self.assertEqual(timespan.show(0), "0s")

    def test_timesheets_count_in_hours(self):
        self.assertEqual(timespan.show(40 * 3600), "40h")

    def test_days(self):
        self.assertEqual(timespan.parse("1d2h"), 93600)

    def test_clock(self):
        self.assertEqual(timespan.clock(5400), "01:30:00")
        self.assertEqual(timespan.clock(360061), "100:01:01")

    def test_blanks(self):
        self.assertEqual(timespan.parse("1h 30m"), 5400)
        self.assertEqual(timespan.parse("1d  2h 3s"), 93603)

    def test_rounded(self):
        self.assertEqual(timespan.rounded(61, "m"), "2m")
        self.assertEqual(timespan.rounded(3600, "h"), "1h")

    def test_plain_numbers(self):
        self.assertEqual(timespan.parse("90"), 90)
