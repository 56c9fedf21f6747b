"""Reading a model's activations: loading, forward passes and the cache."""
