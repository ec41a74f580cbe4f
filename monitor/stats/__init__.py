"""Functions on arrays: moments, decomposition, limits and contributions."""
