"""What triggers what: edges between labels, measured from events or read from a model."""
