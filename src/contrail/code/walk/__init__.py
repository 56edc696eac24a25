"""Go through Python code in the order in which it would run, without running any of it.

`values.Evaluator` works backward from one expression, and so also reads code that nothing calls. This walks forward
from a file's first line, and so knows in which order, how often and with what each library is called.

- `objects` has the values that are neither constants nor plain unknowns.
- `frames` keeps variables, and joins the two ways of a branch that constants do not decide.
- `expressions`, `calls` and `statements` build on each other, up to the `Walker`.
- `pure` works out the standard functions that only compute a value.

What a library's call means is left to a subclass of `Walker`.
"""
