"""Input that is too large for memory, or that a cluster's workers read for themselves.

It is taken a block at a time, and gives what the same input gives when it is read whole.
"""
