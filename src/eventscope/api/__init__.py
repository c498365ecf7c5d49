"""The public classes. This is the only place where the two methods meet."""
