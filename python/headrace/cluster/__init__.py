"""The adapter for Ray, which places processes and moves bytes. Only `cluster=` imports Ray."""
