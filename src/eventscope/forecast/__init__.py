"""What is likely next: queries, the sampler, and the estimators built on it."""
