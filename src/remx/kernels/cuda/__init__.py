"""CUDA kernels: `source` writes C for a formula, `nvrtc` compiles it, and `driver` loads and launches it."""
