from pathlib import Path

DAYS = {
    "orders": ["2024-02-26", "2024-03-04", "2024-03-11", "2024-03-18", "2024-03-25"],
    "stock": ["2024-01-15", "2024-02-15", "2024-03-15"],
    "users": ["2024-03-01", "2024-03-08", "2024-03-15", "2024-03-22"],
}

for database, days in DAYS.items():
    for day in days:
        name = f"{database}-{day}.sql"
        keep = day in days[-2:]
        assert Path("backups", name).exists() == keep, f"{name} should {'stay' if keep else 'go'}"
        home = Path("backups" if keep else "attic", name)
        assert home.is_file(), f"{home} is missing: nothing is deleted here"
        assert home.read_text() == f"-- {database} as of {day}\n", f"{home} was changed"
