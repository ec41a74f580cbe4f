"""Many units together: their incidents, the monitor of a whole area, and units drafted from tag names."""
