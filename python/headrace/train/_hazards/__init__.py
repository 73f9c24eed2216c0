"""Finds, in an undisturbed run, what a recovery would get wrong. `watch.Watch` is the way in."""
