"""The kind `boosted`: each label's log rate is a sum of small trees."""
