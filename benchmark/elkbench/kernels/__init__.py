"""Fast arithmetic for the CPU."""
