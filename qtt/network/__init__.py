"""The tree tensor, which knows nothing of variables."""
