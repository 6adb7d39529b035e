#!/bin/bash
set -e
python3 - <<'EOF'
import csv, sqlite3

rows = list(csv.reader(open("stock.csv", encoding="utf-8-sig", newline="")))
with sqlite3.connect("stock.db") as db:
    db.execute("CREATE TABLE items (sku TEXT PRIMARY KEY, name TEXT, count INTEGER)")
    db.executemany("INSERT INTO items VALUES (?, ?, ?)", [(r[0], r[1], r[2].replace(",", "")) for r in rows[1:]])
EOF
