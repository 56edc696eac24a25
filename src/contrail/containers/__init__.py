"""Watch the Pythons in a container, which shares nothing with the task that started it.

The task puts three things into `/.contrail`: its libraries (`bundle.py`), its `Terms`, and `boot.py` under the name
`sitecustomize.py`. Each Python there writes a journal. As one ends, it sums up all the journals (`inside.py`), since
only there are the files and the code that tell data from scratch, and names from values. The `Summary` goes back as
sealed lines (`lines.py`), and the task checks it (`reading.py`).

All but `reading.py` needs only the standard library.
"""
