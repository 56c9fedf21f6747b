"""The detector track."""
