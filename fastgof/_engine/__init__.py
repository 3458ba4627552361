"""Stacks of samples, in memory or in shards, and the orderings and groups that measures share."""
