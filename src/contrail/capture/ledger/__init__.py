"""Work out, from a recording's reports, which datasets a task read and wrote. `ledger.py` is the way in."""
