"""Tasks in the folder format of Harbor."""
