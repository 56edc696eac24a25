"""Read shell commands without running them, for capture, lint, dbt's settings and the masking of commands.

- `splitting` cuts a script into simple commands.
- `programs` is the table of what each known program does. A further program is one entry there.
- `scopes` says which systems a program could reach where it ran unseen.
- `reader` follows commands through wrappers, shells and scripts, and gives a `Verdict`.

This package needs only the standard library, as it is loaded into every child Python.
"""
