"""Cases of the optimizer steps. References give the new weight, then the new states."""
