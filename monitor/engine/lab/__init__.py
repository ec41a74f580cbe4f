"""Lab results, which come late: matched to the estimate of their own time, they correct it."""
