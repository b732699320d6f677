"""The machine: workers, BLAS, files, checkpoints and compiled kernels."""
