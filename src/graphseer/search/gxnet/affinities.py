"""The last layers of the triple network in one kernel, for scoring without gradients."""

import numba
import numpy as np

BLOCK = 32  # product edges; each in both directions


@numba.njit(cache=True, nogil=True, fastmath={"contract"}, error_model="numpy")
def edge_affinities(
    keys: np.ndarray,
    ours: np.ndarray,
    theirs: np.ndarray,
    parts: np.ndarray,
    layers: tuple[np.ndarray, np.ndarray, np.ndarray],
    out: np.ndarray,
) -> None:
    """out [S]: the mean of sigmoid(w · relu(W relu(x) + bias)) over an edge's two directions.

    x is the sum of three rows of `parts`. The six row numbers of an edge are the sums of a row of
    `ours` and one of `theirs`, chosen by its key. Blocks are always computed whole, so an edge's
    rounding does not depend on its place.
    """
    weights, bias, w = layers
    width, u = len(bias), np.uint64
    hidden = np.zeros((width, 2 * BLOCK), np.float32)
    unit, logits = np.empty(2 * BLOCK, np.float32), np.empty(2 * BLOCK, np.float32)
    zero, lanes = np.float32(0), hidden.shape[1]
    for start in range(0, len(keys), BLOCK):
        count = min(BLOCK, len(keys) - start)
        for edge in range(count):
            a, b = divmod(np.uint32(keys[start + edge]), np.uint32(len(theirs)))
            for way in range(2):
                source = u(ours[a, 3 * way] + theirs[b, 3 * way])
                link = u(ours[a, 3 * way + 1] + theirs[b, 3 * way + 1])
                target = u(ours[a, 3 * way + 2] + theirs[b, 3 * way + 2])
                for k in range(width):
                    x = parts[source, k] + parts[link, k] + parts[target, k]
                    hidden[k, u(2 * edge + way)] = max(x, zero)
        for lane in range(lanes):
            logits[lane] = 0
        for j in range(width):
            for lane in range(lanes):
                unit[lane] = bias[j]
            for k in range(0, width, 4):
                w0, w1, w2, w3 = (
                    weights[j, k],
                    weights[j, k + 1],
                    weights[j, k + 2],
                    weights[j, k + 3],
                )
                for lane in range(lanes):
                    unit[lane] += (w0 * hidden[k, lane] + w1 * hidden[k + 1, lane]) + (
                        w2 * hidden[k + 2, lane] + w3 * hidden[k + 3, lane]
                    )
            for lane in range(lanes):
                logits[lane] += w[j] * max(unit[lane], zero)
        for edge in range(count):
            forth, back = np.exp(-logits[2 * edge]), np.exp(-logits[2 * edge + 1])
            out[start + edge] = 0.5 / (1 + forth) + 0.5 / (1 + back)
