"""Tables of measurements: CSV, JSON Lines and Parquet."""
