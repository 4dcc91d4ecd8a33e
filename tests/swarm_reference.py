"""The swarm in plain NumPy, written for clarity. The kernels must match it bit for bit."""

import numpy as np

F = np.float32


def threefry(key, counter):
    """Threefry-2x32 with 13 rounds."""
    keys = [key[0], key[1], 0x1BD11BDA ^ key[0] ^ key[1]]
    a, b = (np.array(c, np.uint32, ndmin=1) for c in np.broadcast_arrays(*counter))
    a, b = a + np.uint32(keys[0]), b + np.uint32(keys[1])
    for round_ in range(13):
        turn = [13, 15, 26, 6, 17, 29, 16, 24][round_ % 8]
        a = a + b
        b = ((b << turn) | (b >> (32 - turn))) ^ a
        if round_ % 4 == 3:
            injection = round_ // 4 + 1
            a = a + np.uint32(keys[injection % 3])
            b = b + np.uint32(keys[(injection + 1) % 3]) + np.uint32(injection)
    return a, b


def draw_pair(seed, step, particles, shape):
    start, stride = threefry((seed % 2**32, seed >> 32), (np.arange(particles), step))
    dimensions = np.arange(np.prod(shape), dtype=np.uint32).reshape(shape)
    bits = start[:, None, None] + dimensions * (stride[:, None, None] | 1)
    bits = (bits ^ (bits >> 16)) * np.uint32(0x21F0AAAD)
    bits = (bits ^ (bits >> 15)) * np.uint32(0x735A2D97)
    return [half.astype(F) * F(2.0**-16) for half in divmod(bits ^ (bits >> 15), 2**16)]


def fma(a, b, c):
    return (np.float64(a) * np.float64(b) + np.float64(c)).astype(F)


def error_weights(rows, classes, positions):
    """For particles × centroids × attributes, each particle's weight of wrong or tied rows."""
    centre = rows.points.mean(axis=0, dtype=np.float64).astype(F)
    points, first = rows.points - centre, positions[:, :1]
    apart, together = positions - first, (positions - centre) + (first - centre)
    scores = np.zeros((*positions.shape[:2], 1), F)
    for d in range(len(centre)):
        scores = fma(apart[:, :, d, None], together[:, :, d, None], scores)
    for d in range(len(centre)):
        scores = fma(-2 * apart[:, :, d, None], points[:, d], scores)
    is_own = classes[:, None] == rows.classes
    own = np.where(is_own, scores, np.inf).min(axis=1)
    other = np.where(is_own, np.inf, scores).min(axis=1)
    return (own >= other) @ rows.weights


def place(settings, search):
    s = settings
    first, second = draw_pair(search.seed, 0, s.particles, search.start.shape)
    position = fma(F(s.position_max) - F(s.position_min), first, F(s.position_min))
    velocity = fma(F(s.velocity_max) - F(s.velocity_min), second, F(s.velocity_min))
    return np.where(np.isnan(search.start), position, search.start), velocity


def guides(errors, ring):
    if not ring:
        return np.full(len(errors), errors.argmin())
    neighbours = np.sort((np.arange(len(errors))[:, None] + [-1, 0, 1]) % len(errors))
    return neighbours[np.arange(len(errors)), errors[neighbours].argmin(axis=1)]


def run_swarm(settings, rows, search):
    s = settings
    position, velocity = place(s, search)
    best, best_errors = position.copy(), np.full(s.particles, np.inf)
    for step in range(s.iterations):
        if step:
            first, second = draw_pair(search.seed, step, s.particles, search.start.shape)
            velocity = fma(F(s.inertia), velocity, -(2.0**-40))
            velocity = fma(F(s.cognitive) * first, best - position, velocity)
            velocity = fma(
                F(s.social) * second, best[guides(best_errors, s.ring)] - position, velocity
            )
            velocity = velocity.clip(F(s.velocity_min), F(s.velocity_max))
            position = (position + velocity).clip(F(s.position_min), F(s.position_max))
        errors = error_weights(rows, search.classes, position)
        improved = errors < best_errors
        best[improved], best_errors[improved] = position[improved], errors[improved]
    return best[best_errors.argmin()], best_errors.min()
