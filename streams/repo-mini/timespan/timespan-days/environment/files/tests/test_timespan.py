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
