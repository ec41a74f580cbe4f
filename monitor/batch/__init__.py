"""Batch processes: the course that good batches take, and how far one batch is from it."""
