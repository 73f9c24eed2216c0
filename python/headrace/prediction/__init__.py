"""`predict` and `write_parquet`: a dataset's rows, or what a function makes of them, as Parquet."""
