"""The adapter for Ray, which places processes and moves bytes. Ray is imported only for `cluster=`."""
