"""The publications' experiments beyond the headline scores."""
