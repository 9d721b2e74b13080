"""Cases of the image operators."""
