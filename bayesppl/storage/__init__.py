"""Saving and loading models: their state as plain data, and the file that holds it."""

from bayesppl.storage.state import restore

# Every pickle of a model names this function, so it keeps this address wherever its code lives.
restore.__module__ = __name__
