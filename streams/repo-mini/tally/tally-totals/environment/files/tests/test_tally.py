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

    def test_refunds(self):
        self.assertEqual(tally.format_amount(-50), "-0.50")
        self.assertEqual(tally.format_amount(-1205), "-12.05")
        self.assertEqual(tally.statement([("refund", -50)]), "refund: -0.50")

    def test_split(self):
        self.assertEqual(tally.split(100, 3), [34, 33, 33])
        self.assertEqual(tally.split(2, 4), [1, 1, 0, 0])

    def test_thousands(self):
        self.assertEqual(tally.parse_amount("1,200.50"), 120050)
        self.assertEqual(tally.read_entries("boat 12,000"), [("boat", 1200000)])
