"""Cases for the operators on 8-bit integers."""
