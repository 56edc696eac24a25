"""Watch one process and its child Pythons, and tell what they read and wrote.

This package needs only the standard library until it meets SQL, so that it also runs where Contrail is not installed.
"""
