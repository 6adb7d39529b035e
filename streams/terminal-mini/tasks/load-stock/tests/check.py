import sqlite3

ITEMS = [
    ("A-100", "Rope, 10 m", 42),
    ("A-101", "Rope, 50 m", 7),
    ("B-200", "Buoy", 0),
    ("C-300", 'Brass cleat, 6"', 118),
    ("C-301", "Shackle", 1250),
    ("D-400", "Anchor", 3),
    ("E-500", "Chart case", 19),
]

database = sqlite3.connect("file:stock.db?mode=ro", uri=True)
rows = database.execute("SELECT sku, name, count FROM items ORDER BY sku").fetchall()
assert rows == ITEMS, f"wrong or missing: {[item for item in ITEMS if item not in rows]}"
