"""The timed code. Each module is imported only by the process that runs it."""
