"""Functions in the style of public Numba code. Each contestant decorates them all; `_` marks a helper."""

import math

import numpy as np

prange = range  # Numba's side puts its own here


def pairwise_distances(X):
    n, d = X.shape
    D = np.empty((n, n))
    for i in prange(n):
        for j in range(n):
            s = 0.0
            for k in range(d):
                t = X[i, k] - X[j, k]
                s += t * t
            D[i, j] = np.sqrt(s)
    return D


def haversine(lat1, lon1, lat2, lon2):
    phi1, phi2 = np.radians(lat1), np.radians(lat2)
    a = np.sin((phi2 - phi1) / 2) ** 2 + np.cos(phi1) * np.cos(phi2) * np.sin(np.radians(lon2 - lon1) / 2) ** 2
    return 2 * 6371.0 * np.arcsin(np.sqrt(a))


def _escape(x, y, limit):
    c = complex(x, y)
    z = 0.0j
    for i in range(limit):
        z = z * z + c
        if z.real * z.real + z.imag * z.imag >= 4:
            return i
    return limit


def mandelbrot(min_x, max_x, min_y, max_y, image, limit):
    height, width = image.shape
    dx, dy = (max_x - min_x) / width, (max_y - min_y) / height
    for y in prange(height):
        for x in range(width):
            image[y, x] = _escape(min_x + x * dx, min_y + y * dy, limit)
    return image


def nbody(pos, mass, softening):
    n = pos.shape[0]
    acc = np.zeros((n, 3))
    for i in prange(n):
        for j in range(n):
            if i != j:
                dx = pos[j, 0] - pos[i, 0]
                dy = pos[j, 1] - pos[i, 1]
                dz = pos[j, 2] - pos[i, 2]
                inv = (dx**2 + dy**2 + dz**2 + softening**2) ** -1.5
                acc[i, 0] += mass[j] * dx * inv
                acc[i, 1] += mass[j] * dy * inv
                acc[i, 2] += mass[j] * dz * inv
    return acc


def jacobi(grid, tolerance, most):
    u, v = grid.copy(), grid.copy()
    n, m = u.shape
    steps, error = 0, 1.0
    while error > tolerance and steps < most:
        error = 0.0
        for i in prange(1, n - 1):
            for j in range(1, m - 1):
                v[i, j] = 0.25 * (u[i + 1, j] + u[i - 1, j] + u[i, j + 1] + u[i, j - 1])
                error += (v[i, j] - u[i, j]) ** 2
        u, v = v, u
        steps += 1
    return u, steps


def heat(u0, alpha, steps):
    u = u0.copy()
    for _ in range(steps):
        old = u.copy()
        u[1:-1, 1:-1] = old[1:-1, 1:-1] + alpha * (
            old[2:, 1:-1] + old[:-2, 1:-1] + old[1:-1, 2:] + old[1:-1, :-2] - 4 * old[1:-1, 1:-1]
        )
    return u


def life(board):
    n, m = board.shape
    new = np.zeros_like(board)
    for i in prange(n):
        for j in range(m):
            alive = 0
            for di in range(-1, 2):
                for dj in range(-1, 2):
                    if di != 0 or dj != 0:
                        alive += board[(i + di) % n, (j + dj) % m]
            if alive == 3 or (alive == 2 and board[i, j] == 1):
                new[i, j] = 1
    return new


def kmeans_step(points, centres):
    n, k = len(points), len(centres)
    labels = np.empty(n, dtype=np.int64)
    for i in prange(n):
        best, nearest = np.inf, 0
        for c in range(k):
            distance = np.sum((points[i] - centres[c]) ** 2)
            if distance < best:
                best, nearest = distance, c
        labels[i] = nearest
    sums, counts = np.zeros_like(centres), np.zeros(k)
    for i in range(n):
        sums[labels[i]] += points[i]
        counts[labels[i]] += 1
    return labels, sums / counts.reshape(-1, 1)


def rolling_zscore(x, window):
    out = np.full(len(x), np.nan)
    for i in prange(window - 1, len(x)):
        part = x[i - window + 1 : i + 1]
        out[i] = (x[i] - part.mean()) / part.std()
    return out


def ewma(x, span):
    alpha = 2.0 / (span + 1)
    out = np.empty_like(x)
    out[0] = x[0]
    for i in range(1, len(x)):
        out[i] = alpha * x[i] + (1 - alpha) * out[i - 1]
    return out


def dtw(a, b):
    n, m = len(a), len(b)
    cost = np.full((n + 1, m + 1), np.inf)
    cost[0, 0] = 0.0
    for i in range(1, n + 1):
        for j in range(1, m + 1):
            cost[i, j] = (a[i - 1] - b[j - 1]) ** 2 + min(cost[i - 1, j], cost[i, j - 1], cost[i - 1, j - 1])
    return math.sqrt(cost[n, m])


def levenshtein(a, b):
    previous = np.arange(len(b) + 1)
    current = np.zeros(len(b) + 1, dtype=np.int64)
    for i in range(1, len(a) + 1):
        current[0] = i
        for j in range(1, len(b) + 1):
            change = 0 if a[i - 1] == b[j - 1] else 1
            current[j] = min(previous[j] + 1, current[j - 1] + 1, previous[j - 1] + change)
        previous, current = current, previous
    return previous[-1]


def histogram(x, bins, low, high):
    counts = np.zeros(bins, dtype=np.int64)
    scale = bins / (high - low)
    for value in x:
        at = int((value - low) * scale)
        if 0 <= at < bins:
            counts[at] += 1
    return counts


def _normal_cdf(x):
    return 0.5 * (1.0 + math.erf(x / math.sqrt(2.0)))


def black_scholes(spot, strike, years, rate, volatility):
    call, put = np.empty_like(spot), np.empty_like(spot)
    for i in prange(len(spot)):
        spread = volatility * math.sqrt(years[i])
        d1 = (math.log(spot[i] / strike[i]) + (rate + 0.5 * volatility**2) * years[i]) / spread
        discounted = strike[i] * math.exp(-rate * years[i])
        call[i] = spot[i] * _normal_cdf(d1) - discounted * _normal_cdf(d1 - spread)
        put[i] = call[i] - spot[i] + discounted
    return call, put


def logistic_regression(X, y, steps, rate):
    w = np.zeros(X.shape[1])
    for _ in range(steps):
        p = 1.0 / (1.0 + np.exp(-(X @ w)))
        w -= rate * (X.T @ (p - y)) / len(y)
    return w


def convolve_image(image, weights):
    h, w = image.shape
    kh, kw = weights.shape
    out = np.zeros((h, w), dtype=np.uint8)
    for y in prange(kh // 2, h - kh // 2):
        for x in range(kw // 2, w - kw // 2):
            total = 0.0
            for i in range(kh):
                for j in range(kw):
                    total += weights[i, j] * image[y + i - kh // 2, x + j - kw // 2]
            out[y, x] = min(max(int(total), 0), 255)
    return out


def csr_product(data, indices, indptr, x):
    y = np.zeros(len(indptr) - 1)
    for row in prange(len(y)):
        for k in range(indptr[row], indptr[row + 1]):
            y[row] += data[k] * x[indices[k]]
    return y


def _is_inside(x, y, polygon):
    inside = False
    j = len(polygon) - 1
    for i in range(len(polygon)):
        xi, yi = polygon[i]
        xj, yj = polygon[j]
        if (yi > y) != (yj > y) and x < (xj - xi) * (y - yi) / (yj - yi) + xi:
            inside = not inside
        j = i
    return inside


def points_in_polygon(points, polygon):
    found = np.empty(len(points), dtype=np.bool_)
    for i in prange(len(points)):
        found[i] = _is_inside(points[i, 0], points[i, 1], polygon)
    return found


def sieve(n):
    is_prime = np.ones(n + 1, dtype=np.bool_)
    is_prime[:2] = False
    for i in range(2, int(math.sqrt(n)) + 1):
        if is_prime[i]:
            for j in range(i * i, n + 1, i):
                is_prime[j] = False
    return is_prime.sum()


def softmax(x):
    out = np.empty_like(x)
    for i in prange(x.shape[0]):
        e = np.exp(x[i] - np.max(x[i]))
        out[i] = e / e.sum()
    return out


def group_mean(keys, values, groups):
    sums, counts = np.zeros(groups), np.zeros(groups, dtype=np.int64)
    for i in range(len(keys)):
        if not np.isnan(values[i]):
            sums[keys[i]] += values[i]
            counts[keys[i]] += 1
    return sums / counts


def lennard_jones(pos, box, cutoff):
    n = len(pos)
    forces, energy = np.zeros_like(pos), 0.0
    for i in prange(n):
        for j in range(n):
            if i == j:
                continue
            r = pos[i] - pos[j]
            r -= box * np.rint(r / box)
            r2 = np.dot(r, r)
            if r2 < cutoff**2:
                s6 = 1.0 / r2**3
                energy += 2.0 * s6 * (s6 - 1.0)
                forces[i] += 24.0 * s6 * (2.0 * s6 - 1.0) / r2 * r
    return forces, energy


def _insert(distances, neighbours, distance, index):
    at = len(distances) - 1
    if distance >= distances[at]:
        return
    while at > 0 and distances[at - 1] > distance:
        distances[at], neighbours[at] = distances[at - 1], neighbours[at - 1]
        at -= 1
    distances[at], neighbours[at] = distance, index


def nearest_neighbours(train, queries, k):
    found = np.empty((len(queries), k), dtype=np.int64)
    for q in prange(len(queries)):
        distances = np.full(k, np.inf)
        for i in range(len(train)):
            d = 0.0
            for f in range(train.shape[1]):
                d += (queries[q, f] - train[i, f]) ** 2
            _insert(distances, found[q], d, i)
    return found


def kernel_density(samples, grid, bandwidth):
    density = np.zeros_like(grid)
    for i in prange(len(grid)):
        density[i] = np.mean(np.exp(-0.5 * ((grid[i] - samples) / bandwidth) ** 2))
    return density / (bandwidth * np.sqrt(2 * np.pi))


def _lorenz(state, sigma, rho, beta):
    x, y, z = state
    return np.array([sigma * (y - x), x * (rho - z) - y, x * y - beta * z])


def runge_kutta(starts, dt, steps):
    ends = np.empty_like(starts)
    for p in prange(len(starts)):
        s = starts[p].copy()
        for _ in range(steps):
            k1 = _lorenz(s, 10.0, 28.0, 8 / 3)
            k2 = _lorenz(s + 0.5 * dt * k1, 10.0, 28.0, 8 / 3)
            k3 = _lorenz(s + 0.5 * dt * k2, 10.0, 28.0, 8 / 3)
            k4 = _lorenz(s + dt * k3, 10.0, 28.0, 8 / 3)
            s = s + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        ends[p] = s
    return ends


def box_overlaps(boxes, queries):
    overlaps = np.zeros((len(boxes), len(queries)), dtype=boxes.dtype)
    for n in prange(len(boxes)):
        area = (boxes[n, 2] - boxes[n, 0]) * (boxes[n, 3] - boxes[n, 1])
        for k in range(len(queries)):
            width = min(boxes[n, 2], queries[k, 2]) - max(boxes[n, 0], queries[k, 0])
            if width > 0:
                height = min(boxes[n, 3], queries[k, 3]) - max(boxes[n, 1], queries[k, 1])
                if height > 0:
                    other = (queries[k, 2] - queries[k, 0]) * (queries[k, 3] - queries[k, 1])
                    overlaps[n, k] = width * height / (area + other - width * height)
    return overlaps


def viterbi(start, transitions, emissions, observed):
    steps, states = len(observed), len(start)
    score, back = np.empty((steps, states)), np.zeros((steps, states), dtype=np.int32)
    score[0] = start + emissions[:, observed[0]]
    for t in range(1, steps):
        for s in range(states):
            options = score[t - 1] + transitions[:, s]
            back[t, s] = np.argmax(options)
            score[t, s] = options[back[t, s]] + emissions[s, observed[t]]
    path = np.empty(steps, dtype=np.int32)
    path[-1] = np.argmax(score[-1])
    for t in range(steps - 2, -1, -1):
        path[t] = back[t + 1, path[t + 1]]
    return path


def _collatz(n):
    steps = 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


def longest_collatz(limit):
    longest = 0
    for n in prange(1, limit):
        longest = max(longest, _collatz(np.int64(n)))
    return longest
