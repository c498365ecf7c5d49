"""Sizes past which reading refuses at once, instead of eating the machine."""

MAX_ATTRIBUTES = 32
MAX_COLUMNS = 5_000
# Under `--ties count` every counted event becomes a row of its own.
MAX_EXPANDED_EVENTS = 50_000_000
# Sums of counts stay exact, even as floats.
MAX_COUNTED_EVENTS = 2**53
