"""The two hosts that run the stages and commit their changes."""
