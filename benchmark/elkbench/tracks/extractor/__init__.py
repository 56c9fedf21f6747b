"""The extractor track."""
