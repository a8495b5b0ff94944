"""How a block of threads sums a tile of a matrix product: on tensor cores, or with multiply-adds."""
