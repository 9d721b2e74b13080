"""Linear algebra. The last two axes hold a matrix, and any before them are a batch."""
