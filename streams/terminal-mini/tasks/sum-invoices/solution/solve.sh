#!/bin/bash
set -e
python3 - > paid.tsv <<'EOF'
import csv
from collections import Counter
from decimal import Decimal

totals = Counter()
for row in csv.DictReader(open("invoices.csv", encoding="utf-8-sig", newline="")):
    if row["status"] == "paid":
        totals[row["customer"]] += Decimal(row["amount"])
for customer, total in totals.most_common():
    print(f"{customer}\t{total:.2f}")
EOF
