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


def _walk(r, count):
    return 100 * np.exp(np.cumsum(r.normal(0, 0.001, count)))


def _positive_definite(r, n):
    a = r.normal(size=(n, n))
    return a @ a.T + n * np.eye(n)


def _tree(r, nodes, features):
    left = np.where(np.arange(nodes) < nodes // 2, 2 * np.arange(nodes) + 1, -1)
    return r.integers(0, features, nodes), r.random(nodes), left, left + 1, r.random(nodes)


INPUTS = {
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
    "monte_carlo_pi": lambda r: (1_000_000,),
    "knapsack": lambda r: (*r.integers(1, 100, (2, 500)), 10_000),
    "floyd_warshall": lambda r: (r.uniform(1, 100, (200, 200)),),
    "insertion_sort": lambda r: (r.random(4000),),
    "bubble_sort": lambda r: (r.random(2000),),
    "interpolate": lambda r: (r.random(100_000), np.sort(r.random(1000)), r.random(1000)),
    "components": lambda r: (100_000, r.integers(0, 100_000, (150_000, 2))),
    "flood_distances": lambda r: (r.random((500, 500)) < 0.2, 250, 250),
    "thomas": lambda r: (r.random(200_000), r.uniform(3, 4, 200_000), *r.random((2, 200_000))),
    "gauss_seidel": lambda r: (*r.random((2, 200, 200)), 30),
    "rsi": lambda r: (_walk(r, 500_000), 14),
    "max_drawdown": lambda r: (_walk(r, 1_000_000),),
    "welford": lambda r: (r.normal(size=500_000),),
    "moving_average": lambda r: (r.normal(size=1_000_000), 30),
    "ising_sweep": lambda r: (r.choice([-1, 1], (400, 400)), r.random((400, 400)), 0.4),
    "cloud_in_cell": lambda r: (*r.random((3, 500_000)), 128),
    "radial_distribution": lambda r: (r.uniform(0, 10, (1000, 3)), 10.0, 100),
    "cholesky": lambda r: (_positive_definite(r, 300),),
    "cosine_similarity": lambda r: (*r.normal(size=(2, 200, 128)),),
    "resize_bilinear": lambda r: (r.random((360, 480, 3), np.float32), 600, 800),
    "median_filter": lambda r: (r.integers(0, 256, (300, 300), np.uint8),),
    "crc32": lambda r: (r.integers(0, 256, 1_000_000, np.uint8), r.integers(0, 1 << 32, 256)),
    "count_primes": lambda r: (100_000,),
    "binomial_option": lambda r: (100.0, 105.0, 0.03, 0.2, 1.0, 3000),
    "matrix_factorization": lambda r: (
        *r.integers(0, 1000, (2, 100_000)),
        r.uniform(1, 5, 100_000),
        *r.normal(0, 0.1, (2, 1000, 20)),
        0.01,
    ),
    "find_peaks": lambda r: (r.normal(size=1_000_000), 1.5),
    "fft": lambda r: (r.normal(size=1 << 16) + 0j,),
    "kalman": lambda r: (r.normal(size=300_000), 1e-4, 0.5),
    "dijkstra": lambda r: (r.random((1000, 1000)) * (r.random((1000, 1000)) < 0.2), 0),
    "trace_and_shift": lambda r: (r.random((100, 100)),),
    "count_matches": lambda r: (r.integers(0, 4, 1_000_000, np.uint8), r.integers(0, 4, 8, np.uint8)),
    "merge_sorted": lambda r: tuple(np.sort(r.random((2, 200_000)))),
    "wave_2d": lambda r: (r.random((150, 150)), 1.0, 0.1, 0.15, 0.01, 200),
    "standardize": lambda r: (r.normal(size=(10_000, 40)),),
    "polynomial": lambda r: (r.normal(size=8), r.random(500_000)),
    "sample_entropy": lambda r: (r.normal(size=2000), 2, 0.2),
    "rolling_median": lambda r: (r.normal(size=20_000), 21),
    "gini_split": lambda r: (r.random(30_000), r.integers(0, 3, 30_000), 3),
    "tree_predict": lambda r: (r.random((100_000, 10)), *_tree(r, 511, 10)),
    "pagerank": lambda r: (*r.integers(0, 10_000, (2, 100_000)), 10_000, 20),
    "forward_algorithm": lambda r: (*(np.exp(_logs(r, *s)) for s in ([4], [4, 4], [4, 6])), r.integers(0, 6, 100_000)),
    "dither": lambda r: (r.integers(0, 256, (500, 600), np.uint8),),
    "max_pool": lambda r: (r.random((8, 16, 64, 64), np.float32), 2),
    "pendulum": lambda r: (0.5, 0.0, 1e-3, 200_000),
    "coprime_pairs": lambda r: (500,),
    "heap_sort": lambda r: (r.random(30_000),),
    "solve": lambda r: (r.normal(size=(200, 200)), r.normal(size=200)),
    "rolling_max": lambda r: (_walk(r, 300_000), 14),
    "pair_forces": lambda r: (r.random((5000, 3)), r.integers([0, 2500], [2500, 5000], (200_000, 2)), 2.0),
    "run_lengths": lambda r: (np.cumsum(r.random(1_000_000) < 0.1),),
    "grayscale": lambda r: (r.integers(0, 256, (1080, 1920, 3), np.uint8),),
    "dense_layers": lambda r: tuple(r.normal(0, 0.1, s) for s in ((512, 128), (128, 256), 256, (256, 10), 10)),
    "two_opt_gain": lambda r: (r.random((800, 800)), r.permutation(800)),
    "garch_likelihood": lambda r: (r.normal(0, 0.01, 200_000), 1e-6, 0.1, 0.85),
    "sobel": lambda r: (r.random((720, 1280), np.float32),),
    "smith_waterman": lambda r: (*r.integers(0, 4, (2, 1000), np.uint8), 2, -1, 1),
    "gray_scott": lambda r: (r.uniform(0.5, 1, (200, 200)), r.uniform(0, 0.25, (200, 200)), 0.035, 0.065, 30),
    "autocorrelation": lambda r: (r.normal(size=50_000), 200),
    "non_max_suppression": lambda r: (_boxes(r, 3000).astype(float), 0.5),
    "asian_option": lambda r: (r.normal(size=(4000, 252)), 100.0, 100.0, 0.03, 0.2),
    "kepler": lambda r: (r.uniform(0, 2 * np.pi, 50_000), 0.4),
    "inverse_distance": lambda r: (r.random((100, 2)), r.random(100), *np.sort(r.random((2, 60))), 2.0),
    "integrate_and_fire": lambda r: (r.uniform(0, 3, (2000, 500)), 20.0, 1.0, 0.5),
    "confusion_matrix": lambda r: (*r.integers(0, 10, (2, 1_000_000)), 10),
    "backtest": lambda r: (_walk(r, 1_000_000), r.choice([-1, 0, 1], 1_000_000, p=[0.01, 0.98, 0.01]), 1e-4),
    "lasso": lambda r: (np.asfortranarray(r.normal(size=(2000, 100))), r.normal(size=2000), 5.0, 20),
    "symmetric_distances": lambda r: (r.random((700, 20)),),
    "condensed_distances": lambda r: (r.random((700, 20)),),
    "normalize_rows": lambda r: _sparse(r, 100_000, 30)[::2],
    "red_black": lambda r: (r.random((300, 300)), 1.5, 30),
    "chunked_histogram": lambda r: (r.integers(0, 256, 2_000_000), 256, 8),
    "flat_transform": lambda r: (r.random(1000), 1000, 800),
}
