"""Chemistry: the only layer that imports RDKit."""
