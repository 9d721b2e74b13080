"""Cases of the neural network operators."""
