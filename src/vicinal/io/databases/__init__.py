"""Several tables at once: where they are held, and how they are linked."""
