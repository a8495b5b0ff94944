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


def monte_carlo_pi(n):
    state, inside = 12345, 0
    for _ in range(n):
        state = (state * 1103515245 + 12345) % 2147483648
        x = state / 2147483648
        state = (state * 1103515245 + 12345) % 2147483648
        y = state / 2147483648
        if x * x + y * y < 1.0:
            inside += 1
    return 4.0 * inside / n


def knapsack(weights, values, capacity):
    best = np.zeros(capacity + 1, dtype=np.int64)
    for i in range(len(weights)):
        for w in range(capacity, weights[i] - 1, -1):
            best[w] = max(best[w], best[w - weights[i]] + values[i])
    return best[capacity]


def floyd_warshall(graph):
    dist = graph.copy()
    n = dist.shape[0]
    for k in range(n):
        for i in prange(n):
            for j in range(n):
                if dist[i, k] + dist[k, j] < dist[i, j]:
                    dist[i, j] = dist[i, k] + dist[k, j]
    return dist


def insertion_sort(values):
    a = values.copy()
    for i in range(1, len(a)):
        key = a[i]
        j = i - 1
        while j >= 0 and a[j] > key:
            a[j + 1] = a[j]
            j -= 1
        a[j + 1] = key
    return a


def bubble_sort(values):
    a = values.copy()
    for end in range(len(a), 1, -1):
        for i in range(end - 1):
            if a[i] > a[i + 1]:
                a[i], a[i + 1] = a[i + 1], a[i]
    return a


def interpolate(x, xp, fp):
    out = np.empty_like(x)
    for i in prange(len(x)):
        low, high = 0, len(xp) - 1
        while high - low > 1:
            middle = (low + high) // 2
            if xp[middle] <= x[i]:
                low = middle
            else:
                high = middle
        t = (x[i] - xp[low]) / (xp[high] - xp[low])
        out[i] = fp[low] + t * (fp[high] - fp[low])
    return out


def _find(parent, i):
    while parent[i] != i:
        parent[i] = parent[parent[i]]
        i = parent[i]
    return i


def components(n, edges):
    parent = np.arange(n)
    count = n
    for e in range(len(edges)):
        a, b = _find(parent, edges[e, 0]), _find(parent, edges[e, 1])
        if a != b:
            parent[a] = b
            count -= 1
    return count


def flood_distances(walls, row, column):
    h, w = walls.shape
    distance = np.full((h, w), -1, dtype=np.int32)
    queue = np.empty((h * w, 2), dtype=np.int64)
    queue[0, 0], queue[0, 1], distance[row, column] = row, column, 0
    head, tail = 0, 1
    while head < tail:
        y, x = queue[head, 0], queue[head, 1]
        head += 1
        for dy, dx in ((0, 1), (1, 0), (0, -1), (-1, 0)):
            ny, nx = y + dy, x + dx
            if 0 <= ny < h and 0 <= nx < w and not walls[ny, nx] and distance[ny, nx] < 0:
                distance[ny, nx] = distance[y, x] + 1
                queue[tail, 0], queue[tail, 1] = ny, nx
                tail += 1
    return distance


def thomas(a, b, c, d):
    n = len(d)
    cp, dp, x = np.empty(n), np.empty(n), np.empty(n)
    cp[0], dp[0] = c[0] / b[0], d[0] / b[0]
    for i in range(1, n):
        m = b[i] - a[i] * cp[i - 1]
        cp[i] = c[i] / m
        dp[i] = (d[i] - a[i] * dp[i - 1]) / m
    x[-1] = dp[-1]
    for i in range(n - 2, -1, -1):
        x[i] = dp[i] - cp[i] * x[i + 1]
    return x


def gauss_seidel(grid, source, sweeps):
    u = grid.copy()
    for _ in range(sweeps):
        for i in range(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                u[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - source[i, j])
    return u


def rsi(close, period):
    out = np.full(len(close), np.nan)
    gain, loss = 0.0, 0.0
    for i in range(1, len(close)):
        change = close[i] - close[i - 1]
        gain = (gain * (period - 1) + max(change, 0.0)) / period
        loss = (loss * (period - 1) + max(-change, 0.0)) / period
        if i >= period:
            out[i] = 100.0 if loss == 0 else 100.0 - 100.0 / (1.0 + gain / loss)
    return out


def max_drawdown(prices):
    peak, worst = prices[0], 0.0
    for price in prices:
        if price > peak:
            peak = price
        worst = max(worst, (peak - price) / peak)
    return worst


def welford(x):
    mean, m2 = 0.0, 0.0
    for i, value in enumerate(x):
        delta = value - mean
        mean += delta / (i + 1)
        m2 += delta * (value - mean)
    return mean, m2 / (len(x) - 1)


def moving_average(x, window):
    out = np.empty(len(x) - window + 1)
    total = x[:window].sum()
    out[0] = total / window
    for i in range(window, len(x)):
        total += x[i] - x[i - window]
        out[i - window + 1] = total / window
    return out


def ising_sweep(spins, chances, beta):
    lattice = spins.copy()
    n, m = lattice.shape
    for i in range(n):
        for j in range(m):
            around = lattice[(i + 1) % n, j] + lattice[(i - 1) % n, j] + lattice[i, (j + 1) % m] + lattice[i, j - 1]
            change = 2 * lattice[i, j] * around
            if change <= 0 or chances[i, j] < np.exp(-beta * change):
                lattice[i, j] *= -1
    return lattice


def cloud_in_cell(x, y, charge, cells):
    grid = np.zeros((cells, cells))
    for p in range(len(x)):
        i, j = int(x[p] * (cells - 1)), int(y[p] * (cells - 1))
        fx, fy = x[p] * (cells - 1) - i, y[p] * (cells - 1) - j
        grid[i, j] += charge[p] * (1 - fx) * (1 - fy)
        grid[i + 1, j] += charge[p] * fx * (1 - fy)
        grid[i, j + 1] += charge[p] * (1 - fx) * fy
        grid[i + 1, j + 1] += charge[p] * fx * fy
    return grid


def radial_distribution(pos, box, bins):
    counts = np.zeros(bins)
    for i in range(len(pos)):
        for j in range(i + 1, len(pos)):
            r2 = 0.0
            for k in range(3):
                d = abs(pos[i, k] - pos[j, k])
                d = min(d, box - d)
                r2 += d * d
            r = math.sqrt(r2)
            if r < box / 2:
                counts[int(r / (box / 2) * bins)] += 2
    return counts


def cholesky(A):
    n = len(A)
    L = np.zeros_like(A)
    for i in range(n):
        for j in range(i + 1):
            s = 0.0
            for k in range(j):
                s += L[i, k] * L[j, k]
            if i == j:
                L[i, j] = math.sqrt(A[i, i] - s)
            else:
                L[i, j] = (A[i, j] - s) / L[j, j]
    return L


def cosine_similarity(A, B):
    out = np.empty((len(A), len(B)))
    for i in prange(len(A)):
        for j in range(len(B)):
            out[i, j] = np.dot(A[i], B[j]) / (np.linalg.norm(A[i]) * np.linalg.norm(B[j]))
    return out


def resize_bilinear(image, height, width):
    h, w, channels = image.shape
    out = np.empty((height, width, channels), dtype=np.float32)
    for i in prange(height):
        for j in range(width):
            y, x = i * (h - 1) / (height - 1), j * (w - 1) / (width - 1)
            y0, x0 = int(y), int(x)
            y1, x1 = min(y0 + 1, h - 1), min(x0 + 1, w - 1)
            for c in range(channels):
                top = image[y0, x0, c] * (1 - (x - x0)) + image[y0, x1, c] * (x - x0)
                bottom = image[y1, x0, c] * (1 - (x - x0)) + image[y1, x1, c] * (x - x0)
                out[i, j, c] = top * (1 - (y - y0)) + bottom * (y - y0)
    return out


def median_filter(image):
    h, w = image.shape
    out = image.copy()
    for i in prange(1, h - 1):
        window = np.empty(9, dtype=image.dtype)
        for j in range(1, w - 1):
            count = 0
            for di in range(-1, 2):
                for dj in range(-1, 2):
                    value, at = image[i + di, j + dj], count
                    while at > 0 and window[at - 1] > value:
                        window[at] = window[at - 1]
                        at -= 1
                    window[at] = value
                    count += 1
            out[i, j] = window[4]
    return out


def crc32(data, table):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = table[(crc ^ int(byte)) & 0xFF] ^ (crc >> 8)
    return crc ^ 0xFFFFFFFF


def _is_prime(n):
    if n < 2:
        return False
    d = 2
    while d * d <= n:
        if n % d == 0:
            return False
        d += 1
    return True


def count_primes(limit):
    count = 0
    for n in prange(limit):
        if _is_prime(np.int64(n)):
            count += 1
    return count


def binomial_option(spot, strike, rate, volatility, years, steps):
    dt = years / steps
    up = math.exp(volatility * math.sqrt(dt))
    p, discount = (math.exp(rate * dt) - 1 / up) / (up - 1 / up), math.exp(-rate * dt)
    prices = spot * up ** (2.0 * np.arange(steps + 1) - steps)
    values = np.maximum(strike - prices, 0.0)
    for step in range(steps, 0, -1):
        for j in range(step):
            prices[j] *= up
            values[j] = max(discount * (p * values[j + 1] + (1 - p) * values[j]), strike - prices[j])
    return values[0]


def matrix_factorization(users, items, ratings, P0, Q0, rate):
    P, Q = P0.copy(), Q0.copy()
    for n in range(len(ratings)):
        u, i = users[n], items[n]
        error = ratings[n]
        for f in range(P.shape[1]):
            error -= P[u, f] * Q[i, f]
        for f in range(P.shape[1]):
            p = P[u, f]
            P[u, f] += rate * (error * Q[i, f] - 0.02 * p)
            Q[i, f] += rate * (error * p - 0.02 * Q[i, f])
    return P, Q


def find_peaks(x, height):
    peaks = np.empty(len(x), dtype=np.int64)
    count = 0
    for i in range(1, len(x) - 1):
        if x[i] > height and x[i] > x[i - 1] and x[i] >= x[i + 1]:
            peaks[count] = i
            count += 1
    return peaks[:count]


def fft(signal):
    n = len(signal)
    a = signal.copy()
    j = 0
    for i in range(1, n):
        bit = n >> 1
        while j & bit:
            j ^= bit
            bit >>= 1
        j ^= bit
        if i < j:
            a[i], a[j] = a[j], a[i]
    size = 2
    while size <= n:
        turn = np.exp(-2j * np.pi / size)
        for start in range(0, n, size):
            w = 1.0 + 0.0j
            for k in range(size // 2):
                u, v = a[start + k], a[start + k + size // 2] * w
                a[start + k], a[start + k + size // 2] = u + v, u - v
                w *= turn
        size *= 2
    return a


def kalman(measured, q, r):
    out = np.empty_like(measured)
    x, p = measured[0], 1.0
    for t in range(len(measured)):
        p += q
        gain = p / (p + r)
        x += gain * (measured[t] - x)
        p *= 1 - gain
        out[t] = x
    return out


def dijkstra(weights, source):
    n = len(weights)
    dist, done = np.full(n, np.inf), np.zeros(n, dtype=np.bool_)
    dist[source] = 0.0
    for _ in range(n):
        u, best = -1, np.inf
        for v in range(n):
            if not done[v] and dist[v] < best:
                u, best = v, dist[v]
        if u < 0:
            break
        done[u] = True
        for v in range(n):
            if weights[u, v] > 0 and dist[u] + weights[u, v] < dist[v]:
                dist[v] = dist[u] + weights[u, v]
    return dist


def trace_and_shift(a):
    trace = 0.0
    for i in range(a.shape[0]):
        trace += np.tanh(a[i, i])
    return a + trace


def count_matches(text, pattern):
    count = 0
    for i in range(len(text) - len(pattern) + 1):
        for j in range(len(pattern)):
            if text[i + j] != pattern[j]:
                break
        else:
            count += 1
    return count


def merge_sorted(a, b):
    out = np.empty(len(a) + len(b), dtype=a.dtype)
    i = j = k = 0
    while i < len(a) and j < len(b):
        if a[i] <= b[j]:
            out[k] = a[i]
            i += 1
        else:
            out[k] = b[j]
            j += 1
        k += 1
    out[k : k + len(a) - i] = a[i:]
    out[k + len(a) - i :] = b[j:]
    return out


def wave_2d(u0, speed, dx, dy, dt, steps):
    u, before, after = u0.copy(), u0.copy(), u0.copy()
    for _ in range(steps):
        for i in prange(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                uxx = (u[i + 1, j] - 2 * u[i, j] + u[i - 1, j]) / dx**2
                uyy = (u[i, j + 1] - 2 * u[i, j] + u[i, j - 1]) / dy**2
                after[i, j] = 2 * u[i, j] - before[i, j] + (speed * dt) ** 2 * (uxx + uyy)
        before, u, after = u, after, before
    return u


def standardize(X):
    out = np.empty_like(X)
    for j in prange(X.shape[1]):
        column = X[:, j]
        out[:, j] = (column - column.mean()) / column.std()
    return out


def polynomial(coefficients, x):
    out = np.empty_like(x)
    for i in prange(len(x)):
        y = 0.0
        for c in coefficients:
            y = y * x[i] + c
        out[i] = y
    return out


def sample_entropy(x, m, r):
    short, long = 0, 0
    for i in prange(len(x) - m):
        for j in range(i + 1, len(x) - m):
            k = 0
            while k < m and abs(x[i + k] - x[j + k]) <= r:
                k += 1
            if k == m:
                short += 1
                if abs(x[i + m] - x[j + m]) <= r:
                    long += 1
    return -math.log(long / short)


def rolling_median(x, window):
    out = np.empty(len(x) - window + 1)
    for i in prange(len(out)):
        out[i] = np.median(x[i : i + window])
    return out


def gini_split(feature, labels, classes):
    order = np.argsort(feature)
    left, right = np.zeros(classes), np.zeros(classes)
    for label in labels:
        right[label] += 1
    best, at, n = np.inf, 0, len(labels)
    for i in range(1, n):
        label = labels[order[i - 1]]
        left[label] += 1
        right[label] -= 1
        score = i * (1 - np.sum((left / i) ** 2)) + (n - i) * (1 - np.sum((right / (n - i)) ** 2))
        if score < best:
            best, at = score, i
    return best, at


def tree_predict(X, feature, threshold, left, right, value):
    out = np.empty(len(X))
    for i in prange(len(X)):
        node = 0
        while left[node] >= 0:
            node = left[node] if X[i, feature[node]] <= threshold[node] else right[node]
        out[i] = value[node]
    return out


def pagerank(sources, targets, n, steps):
    degree = np.zeros(n)
    for source in sources:
        degree[source] += 1
    rank = np.full(n, 1.0 / n)
    for _ in range(steps):
        new = np.full(n, 0.15 / n)
        for e in range(len(sources)):
            new[targets[e]] += 0.85 * rank[sources[e]] / degree[sources[e]]
        rank = new
    return rank


def forward_algorithm(start, transitions, emissions, observed):
    states = len(start)
    alpha, new = start.copy(), np.empty(states)
    likelihood = 0.0
    for symbol in observed:
        total = 0.0
        for j in range(states):
            s = 0.0
            for i in range(states):
                s += alpha[i] * transitions[i, j]
            new[j] = s * emissions[j, symbol]
            total += new[j]
        for j in range(states):
            alpha[j] = new[j] / total
        likelihood += math.log(total)
    return likelihood


def dither(image):
    work = image.astype(np.float64)
    h, w = work.shape
    for y in range(h - 1):
        for x in range(1, w - 1):
            new = 255.0 if work[y, x] > 127 else 0.0
            error = work[y, x] - new
            work[y, x] = new
            work[y, x + 1] += error * 7 / 16
            work[y + 1, x - 1] += error * 3 / 16
            work[y + 1, x] += error * 5 / 16
            work[y + 1, x + 1] += error / 16
    return work


def max_pool(x, size):
    n, c, h, w = x.shape
    out = np.empty((n, c, h // size, w // size), dtype=x.dtype)
    for b in prange(n):
        for k in range(c):
            for i in range(h // size):
                for j in range(w // size):
                    out[b, k, i, j] = np.max(x[b, k, i * size : (i + 1) * size, j * size : (j + 1) * size])
    return out


def pendulum(theta, omega, dt, steps):
    path = np.empty((steps, 2))
    for t in range(steps):
        omega -= 9.81 * math.sin(theta) * dt
        theta += omega * dt
        path[t, 0], path[t, 1] = theta, omega
    return path


def _gcd(a, b):
    while b:
        a, b = b, a % b
    return a


def coprime_pairs(n):
    count = 0
    for a in prange(1, n):
        for b in range(1, n):
            if _gcd(np.int64(a), b) == 1:
                count += 1
    return count


def heap_sort(values):
    a = values.copy()
    for start in range(len(a) // 2 - 1, -1, -1):
        _sift(a, start, len(a))
    for end in range(len(a) - 1, 0, -1):
        a[0], a[end] = a[end], a[0]
        _sift(a, 0, end)
    return a


def _sift(a, root, end):
    while 2 * root + 1 < end:
        child = 2 * root + 1
        if child + 1 < end and a[child] < a[child + 1]:
            child += 1
        if a[root] >= a[child]:
            return
        a[root], a[child] = a[child], a[root]
        root = child


def solve(matrix, rhs):
    A, b = matrix.copy(), rhs.copy()
    n = len(b)
    for k in range(n):
        pivot = k + np.argmax(np.abs(A[k:, k]))
        if pivot != k:
            for j in range(n):
                A[k, j], A[pivot, j] = A[pivot, j], A[k, j]
            b[k], b[pivot] = b[pivot], b[k]
        for i in range(k + 1, n):
            factor = A[i, k] / A[k, k]
            for j in range(k, n):
                A[i, j] -= factor * A[k, j]
            b[i] -= factor * b[k]
    x = np.zeros(n)
    for i in range(n - 1, -1, -1):
        x[i] = (b[i] - np.dot(A[i, i + 1 :], x[i + 1 :])) / A[i, i]
    return x


def rolling_max(x, window):
    out = np.full(len(x), np.nan)
    for i in prange(window - 1, len(x)):
        highest = x[i]
        for j in range(i - window + 1, i):
            highest = max(highest, x[j])
        out[i] = highest
    return out


def pair_forces(pos, pairs, stiffness):
    forces = np.zeros_like(pos)
    for p in range(len(pairs)):
        i, j = pairs[p]
        d = pos[j] - pos[i]
        length = math.sqrt(d[0] ** 2 + d[1] ** 2 + d[2] ** 2)
        for k in range(3):
            f = stiffness * (length - 1.0) * d[k] / length
            forces[i, k] += f
            forces[j, k] -= f
    return forces


def run_lengths(x):
    values, lengths = np.empty_like(x), np.empty(len(x), dtype=np.int64)
    count, start = 0, 0
    for i in range(1, len(x) + 1):
        if i == len(x) or x[i] != x[start]:
            values[count], lengths[count] = x[start], i - start
            count += 1
            start = i
    return values[:count], lengths[:count]


def grayscale(image):
    h, w, _ = image.shape
    out = np.empty((h, w), dtype=np.uint8)
    for i in prange(h):
        for j in range(w):
            out[i, j] = int(0.299 * image[i, j, 0] + 0.587 * image[i, j, 1] + 0.114 * image[i, j, 2])
    return out


def dense_layers(X, W1, b1, W2, b2):
    hidden = np.maximum(X @ W1 + b1, 0.0)
    return np.tanh(hidden @ W2 + b2)


def two_opt_gain(distances, tour):
    best, n = 0.0, len(tour)
    for i in range(1, n - 1):
        for j in range(i + 1, n):
            a, b, c, d = tour[i - 1], tour[i], tour[j], tour[(j + 1) % n]
            gain = distances[a, b] + distances[c, d] - distances[a, c] - distances[b, d]
            if gain > best:
                best = gain
    return best


def garch_likelihood(returns, omega, alpha, beta):
    variance = np.empty(len(returns))
    variance[0] = np.var(returns)
    for t in range(1, len(returns)):
        variance[t] = omega + alpha * returns[t - 1] ** 2 + beta * variance[t - 1]
    return -0.5 * np.sum(np.log(variance) + returns**2 / variance)


def sobel(image):
    h, w = image.shape
    out = np.zeros_like(image)
    for i in prange(1, h - 1):
        for j in range(1, w - 1):
            p = image[i - 1 : i + 2, j - 1 : j + 2]
            gx = p[0, 2] + 2 * p[1, 2] + p[2, 2] - p[0, 0] - 2 * p[1, 0] - p[2, 0]
            gy = p[2, 0] + 2 * p[2, 1] + p[2, 2] - p[0, 0] - 2 * p[0, 1] - p[0, 2]
            out[i, j] = math.sqrt(gx * gx + gy * gy)
    return out


def smith_waterman(a, b, match, mismatch, gap):
    H = np.zeros((len(a) + 1, len(b) + 1), dtype=np.int32)
    best = 0
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            score = match if a[i - 1] == b[j - 1] else mismatch
            H[i, j] = max(0, int(H[i - 1, j - 1]) + score, int(H[i - 1, j]) - gap, int(H[i, j - 1]) - gap)
            if H[i, j] > best:
                best = H[i, j]
    return best


def gray_scott(U0, V0, feed, kill, steps):
    U, V = U0.copy(), V0.copy()
    n = len(U)
    for _ in range(steps):
        U2, V2 = np.empty_like(U), np.empty_like(V)
        for i in prange(n):
            up, down = (i + n - 1) % n, (i + 1) % n
            for j in range(n):
                left, right = (j + n - 1) % n, (j + 1) % n
                lu = U[up, j] + U[down, j] + U[i, left] + U[i, right] - 4 * U[i, j]
                lv = V[up, j] + V[down, j] + V[i, left] + V[i, right] - 4 * V[i, j]
                reaction = U[i, j] * V[i, j] ** 2
                U2[i, j] = U[i, j] + 0.16 * lu - reaction + feed * (1 - U[i, j])
                V2[i, j] = V[i, j] + 0.08 * lv + reaction - (feed + kill) * V[i, j]
        U, V = U2, V2
    return U, V


def autocorrelation(x, lags):
    centred = x - x.mean()
    out = np.empty(lags)
    for lag in prange(lags):
        total = 0.0
        for t in range(len(x) - lag):
            total += centred[t] * centred[t + lag]
        out[lag] = total
    return out / out[0]


def non_max_suppression(boxes, threshold):
    keep = np.ones(len(boxes), dtype=np.bool_)
    areas = (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
    for i in range(len(boxes)):
        if not keep[i]:
            continue
        for j in range(i + 1, len(boxes)):
            if keep[j]:
                w = max(0.0, min(boxes[i, 2], boxes[j, 2]) - max(boxes[i, 0], boxes[j, 0]))
                h = max(0.0, min(boxes[i, 3], boxes[j, 3]) - max(boxes[i, 1], boxes[j, 1]))
                if w * h / (areas[i] + areas[j] - w * h) > threshold:
                    keep[j] = False
    return keep


def asian_option(noise, spot, strike, rate, volatility):
    paths, steps = noise.shape
    dt, total = 1.0 / steps, 0.0
    for p in prange(paths):
        price, mean = spot, 0.0
        for t in range(steps):
            price *= math.exp((rate - 0.5 * volatility**2) * dt + volatility * math.sqrt(dt) * noise[p, t])
            mean += price / steps
        total += max(mean - strike, 0.0)
    return math.exp(-rate) * total / paths


def kepler(mean_anomaly, eccentricity):
    out = np.empty_like(mean_anomaly)
    for i in prange(len(out)):
        E = mean_anomaly[i]
        for _ in range(50):
            step = (E - eccentricity * math.sin(E) - mean_anomaly[i]) / (1 - eccentricity * math.cos(E))
            E -= step
            if abs(step) < 1e-12:
                break
        out[i] = E
    return out


def inverse_distance(points, values, xs, ys, power):
    grid = np.empty((len(ys), len(xs)))
    for i in prange(len(ys)):
        for j in range(len(xs)):
            top = bottom = 0.0
            for k in range(len(points)):
                weight = 1.0 / (math.hypot(xs[j] - points[k, 0], ys[i] - points[k, 1]) ** power + 1e-12)
                top += weight * values[k]
                bottom += weight
            grid[i, j] = top / bottom
    return grid


def integrate_and_fire(current, tau, threshold, dt):
    steps, neurons = current.shape
    v, spikes = np.zeros(neurons), np.zeros(neurons, dtype=np.int64)
    for t in range(steps):
        for n in range(neurons):
            v[n] += dt * (current[t, n] - v[n]) / tau
            if v[n] >= threshold:
                v[n] = 0.0
                spikes[n] += 1
    return spikes


def confusion_matrix(truth, predicted, classes):
    matrix = np.zeros((classes, classes), dtype=np.int64)
    for t, p in zip(truth, predicted):  # noqa: B905 (Numba's zip has no `strict`)
        matrix[t, p] += 1
    return matrix


def backtest(prices, signals, fee):
    cash, position = 1000.0, 0.0
    equity = np.empty(len(prices))
    for t in range(len(prices)):
        if signals[t] > 0 and position == 0:
            position, cash = cash * (1 - fee) / prices[t], 0.0
        elif signals[t] < 0 and position > 0:
            cash, position = position * prices[t] * (1 - fee), 0.0
        equity[t] = cash + position * prices[t]
    return equity


def lasso(X, y, penalty, sweeps):
    w, residual = np.zeros(X.shape[1]), y.copy()
    norms = (X**2).sum(axis=0)
    for _ in range(sweeps):
        for j in range(X.shape[1]):
            rho = np.dot(X[:, j], residual) + norms[j] * w[j]
            new = np.sign(rho) * max(abs(rho) - penalty, 0.0) / norms[j]
            residual -= (new - w[j]) * X[:, j]
            w[j] = new
    return w


def symmetric_distances(X):
    n = len(X)
    D = np.zeros((n, n))
    for i in prange(n):
        for j in range(i + 1, n):
            D[i, j] = D[j, i] = np.sqrt(np.sum((X[i] - X[j]) ** 2))
    return D


def condensed_distances(X):
    n = len(X)
    out = np.empty(n * (n - 1) // 2)
    for i in prange(n):
        for j in range(i + 1, n):
            total = 0.0
            for k in range(X.shape[1]):
                total += abs(X[i, k] - X[j, k])
            out[n * i - i * (i + 1) // 2 + j - i - 1] = total
    return out


def normalize_rows(data, indptr):
    out = np.empty_like(data)
    for row in prange(len(indptr) - 1):
        total = 0.0
        for k in range(indptr[row], indptr[row + 1]):
            total += data[k]
        for k in range(indptr[row], indptr[row + 1]):
            out[k] = data[k] / total
    return out


def red_black(grid, omega, sweeps):
    u = grid.copy()
    for _ in range(sweeps):
        for colour in range(2):
            for i in prange(1, u.shape[0] - 1):
                for j in range(1 + (i + colour) % 2, u.shape[1] - 1, 2):
                    u[i, j] += omega * (0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]) - u[i, j])
    return u


def chunked_histogram(keys, bins, chunks):
    partial = np.zeros((chunks, bins))
    size = (len(keys) + chunks - 1) // chunks
    for c in prange(chunks):
        for i in range(c * size, min((c + 1) * size, len(keys))):
            partial[c, keys[i]] += 1.0
    return partial.sum(axis=0)


def flat_transform(values, rows, columns):
    out = np.empty(rows * columns)
    for at in prange(rows * columns):
        i, j = at // columns, at % columns
        out[i * columns + j] = values[i] * j + values[j]
    return out
