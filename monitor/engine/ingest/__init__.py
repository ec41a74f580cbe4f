"""From messages as they arrive to rows that are new, in order, and at the model's spacing."""
