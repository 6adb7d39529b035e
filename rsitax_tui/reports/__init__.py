"""Tables, pages and exports of runs. Their figures all come from the ledger."""
