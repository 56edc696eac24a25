"""Tell people when an incident opens and when it clears.

A round has two halves. `recording` notes in the store what has changed and which messages that calls for, and `sending`
hands those to their receivers. Each message is a row, so restarts and replicas neither lose nor repeat one.
"""
