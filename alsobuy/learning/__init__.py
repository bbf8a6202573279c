"""LEARN: from journal steps to model versions."""
