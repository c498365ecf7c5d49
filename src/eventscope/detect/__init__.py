"""The detector: incidents of any length, in any slice of a stream."""
