"""The Python interface: a caller's data in, and results that line up with it."""
