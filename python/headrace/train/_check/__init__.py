"""`hr.check`, which rehearses a training function with faults."""
