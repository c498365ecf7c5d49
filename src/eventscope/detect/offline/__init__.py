"""The detector with a whole file in view."""
