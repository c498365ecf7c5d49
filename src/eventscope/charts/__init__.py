"""Charts, for the report and for notebooks. They take plain numbers and names."""
