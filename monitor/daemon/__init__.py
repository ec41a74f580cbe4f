"""The daemon: the one loop, its wiring, signals and reload."""
