"""The check's programs. Each takes the path of an `outcome.Record`, and a folder to work in."""
