"""Running a method: finding it, keeping it in a process of its own, and taking it through the cells."""
