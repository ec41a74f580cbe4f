"""Recognises a fault that the plant has had before, from episodes that people have named."""
