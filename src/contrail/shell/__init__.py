"""Read shell commands, for capture, lint, dbt's settings and the masking of commands.

- `splitting` cuts a script into simple commands.
- `programs` is the table of what each known program does. A further program is one row, of a kind in `entries`.
- `tools/` says what the arguments of those programs mean, in the terms of `uses`.
- `scopes` says which systems a program could reach where it was not followed.
- `reader` follows commands through wrappers, shells and scripts, and gives a `Verdict`.
- `script_reader` finds the script that a command runs, and `pythons` counts the Pythons that it starts.
- `walk` goes through a script whose shell does not report its commands.

This package needs only the standard library, as it is loaded into every child Python.
"""
