"""Each function's arguments, from a random generator."""

import numpy as np


def _lattice(r, side):
    cells = np.indices((side,) * 3).reshape(3, -1).T
    return np.ascontiguousarray(1.1 * cells + 0.1 * r.random(cells.shape))


def _sparse(r, rows, most):
    indptr = np.cumsum([0, *r.integers(1, most, rows)], dtype=np.int32)
    return r.random(indptr[-1]), r.integers(0, rows, indptr[-1], np.int32), indptr, r.random(rows)


def _star(r, corners):
    angles, radii = np.linspace(0, 2 * np.pi, corners, endpoint=False), r.uniform(0.5, 1, corners)
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles)])


def _boxes(r, count):
    corners = r.uniform(0, 500, (count, 2))
    return np.hstack([corners, corners + r.uniform(10, 150, (count, 2))]).astype(np.float32)


def _gaps(r, count):
    return np.where(r.random(count) < 0.02, np.nan, r.random(count))


def _logs(r, *shape):
    return np.log(r.dirichlet(np.ones(shape[-1]), shape[:-1]))


FIRST = {
    "pairwise_distances": lambda r: (r.random((1000, 3)),),
    "haversine": lambda r: tuple(r.uniform(-80, 80, (4, 200_000))),
    "mandelbrot": lambda r: (-2.0, 1.0, -1.0, 1.0, np.zeros((400, 600), np.uint8), 100),
    "nbody": lambda r: (r.normal(size=(1000, 3)), r.random(1000), 0.1),
    "jacobi": lambda r: (r.random((300, 300)), 1e-6, 100),
    "heat": lambda r: (r.random((300, 300)), 0.2, 50),
    "life": lambda r: (r.integers(0, 2, (700, 700)),),
    "kmeans_step": lambda r: (r.random((20_000, 16)), r.random((10, 16))),
    "rolling_zscore": lambda r: (r.normal(size=200_000), 50),
    "ewma": lambda r: (r.normal(size=1_000_000), 20),
    "dtw": lambda r: (r.normal(size=1000), r.normal(size=1000)),
    "levenshtein": lambda r: tuple(r.integers(97, 123, (2, 1500), np.uint8)),
    "histogram": lambda r: (r.normal(size=2_000_000), 100, -4.0, 4.0),
    "black_scholes": lambda r: (*r.uniform(10, 50, (2, 200_000)), r.uniform(0.25, 5, 200_000), 0.02, 0.3),
    "logistic_regression": lambda r: (r.normal(size=(20_000, 20)), r.integers(0, 2, 20_000).astype(float), 20, 0.1),
    "convolve_image": lambda r: (r.integers(0, 256, (720, 1280), np.uint8), r.integers(0, 6, (5, 5)) / 64),
    "csr_product": lambda r: _sparse(r, 100_000, 30),
    "points_in_polygon": lambda r: (r.uniform(-1, 1, (50_000, 2)), _star(r, 100)),
    "sieve": lambda r: (3_000_000,),
    "softmax": lambda r: (r.normal(size=(2000, 500)),),
    "group_mean": lambda r: (r.integers(0, 1000, 2_000_000), _gaps(r, 2_000_000), 1000),
    "lennard_jones": lambda r: (_lattice(r, 8), 8.8, 2.5),
    "nearest_neighbours": lambda r: (r.random((5000, 8)), r.random((300, 8)), 5),
    "kernel_density": lambda r: (r.normal(size=5000), np.linspace(-4, 4, 400), 0.3),
    "runge_kutta": lambda r: (r.normal(size=(200, 3)), 0.005, 200),
    "box_overlaps": lambda r: (_boxes(r, 2000), _boxes(r, 500)),
    "viterbi": lambda r: (_logs(r, 32), _logs(r, 32, 32), _logs(r, 32, 20), r.integers(0, 20, 1000)),
    "longest_collatz": lambda r: (50_000,),
}
INPUTS = FIRST
