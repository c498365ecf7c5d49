"""The Poisson network: each label's log rate is a weighted sum of log counts."""
