"""RECOMMEND: candidates, features, ranking and rules."""
