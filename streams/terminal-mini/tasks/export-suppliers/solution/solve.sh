#!/bin/bash
set -e
python3 - > suppliers.json <<'EOF'
import csv, json

rows = list(csv.reader(open("suppliers.csv", encoding="utf-8-sig", newline="")))
found = {}
for company, email, city, *_ in rows[1:]:
    if email:
        found[email.lower()] = {"company": company, "email": email.lower(), "city": city}
print(json.dumps([found[email] for email in sorted(found)], indent=1))
EOF
