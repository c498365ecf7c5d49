"""Piecewise-constant conditional intensity models: a tree of rates for each label."""
