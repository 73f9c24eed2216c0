"""Delta and Iceberg tables. Their own packages read the logs, and the engine reads the files."""
