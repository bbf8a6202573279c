"""Star ratings: `model` learns from them, and `predictor` is the snapshot that serves."""
