"""`watch`: sources, event time, checkpoints, and what a running monitor shows of itself."""
