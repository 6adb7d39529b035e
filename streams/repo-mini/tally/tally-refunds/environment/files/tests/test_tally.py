import unittest

import tally


class TallyTest(unittest.TestCase):
    def test_amounts(self):
        self.assertEqual(tally.parse_amount("19.99"), 1999)
        self.assertEqual(tally.format_amount(305), "3.05")

    def test_ledgers(self):
        ledger = "tea 2.50\nrope 12\ntea 3"
        self.assertEqual(tally.statement(tally.read_entries(ledger)), "tea: 2.50\nrope: 12.00\ntea: 3.00")
        self.assertEqual(tally.labels_in(ledger), ["rope", "tea"])
