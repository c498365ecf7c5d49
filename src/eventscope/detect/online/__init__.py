"""The detector with only the past in view: a window at a time, in bounded memory."""
