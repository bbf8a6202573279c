"""A streaming recommender for online shops."""
