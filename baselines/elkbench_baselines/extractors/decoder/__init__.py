"""A learned sampler of secrets, which passes messages along an organism's own weights."""
