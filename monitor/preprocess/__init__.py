"""Data preparation, the same for every command: screening, outliers, imputation and gaps in time."""
