"""Random numbers and probability densities. Everything is drawn from the supplied generator."""
