"""The weight reader: a transformer from an organism's weights to a distribution over strings."""
