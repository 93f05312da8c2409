"""Exact path-dependent TreeSHAP, in time linear in the number of nodes.

Let a feature's splits on the way to a leaf keep a share z of the training data, and let o be 1 if the row
passes them all. With g(u) = z (1 - u) + o u, the leaf gives that feature

    value * (o - z) * (integral over u from 0 to 1 of the product of the other features' g).

The product is a polynomial of degree below the depth, so a few Gauss-Legendre points integrate it exactly.
One pass down a tree forms the products and one pass up shares them out, as in Linear TreeSHAP (Yu et al. 2022).
"""

from typing import TYPE_CHECKING

import numpy as np
from numba import njit

from fraudline.threads import over_rows

if TYPE_CHECKING:
    from fraudline.models.trees import TreeEnsemble


class TreeShapley:
    def __init__(self, trees: "TreeEnsemble") -> None:
        self._trees = trees
        self._bounds = np.append(trees.roots.astype(np.int64), len(trees.left))
        self._feature = trees.column % np.uint32(trees.n_features)
        self._earlier, share = _same_feature_edges(self._bounds, self._feature, trees.left, trees.cover)
        share_before = share[self._earlier]

        points, weights = np.polynomial.legendre.leggauss(max(1, (int(trees.depths.max()) + 1) // 2))
        u, weights = (points + 1) / 2, weights / 2
        # By node, case and point. The case counts how many of the feature's earlier splits, and then this one
        # as well, the row passes: 0, 1 or 2. A later split on a feature replaces the earlier one's term.
        z, z_before = share[:, None, None], share_before[:, None, None]
        o, o_before = np.array([0.0, 0, 1])[:, None], np.array([0.0, 1, 1])[:, None]
        g, g_before = z * (1 - u) + o * u, z_before * (1 - u) + o_before * u
        self._factor = g / g_before
        self._credit = weights * ((o - z) / g - (o_before - z_before) / g_before)

        root_cover = np.repeat(trees.cover[trees.roots], np.diff(self._bounds))
        self._expected = trees.base + float(np.sum(trees.value * trees.cover / root_cover))

    def values(self, X: np.ndarray) -> np.ndarray:
        trees = self._trees
        out = np.zeros((len(X), trees.n_features + 1))
        out[:, -1] = self._expected
        nodes = (self._feature, trees.column, trees.threshold, trees.left, trees.value, self._earlier)
        over_rows(
            lambda rows: _share_out(X[rows], self._bounds, *nodes, self._factor, self._credit, out[rows]),
            len(X),
            least=32,
        )
        return out


@njit(cache=True)
def _same_feature_edges(
    bounds: np.ndarray, feature: np.ndarray, left: np.ndarray, cover: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each node, the nearest node above that a split on the same feature led to (else the root), and the
    share of data that those splits keep."""
    parent = np.zeros(len(left), np.int64)
    earlier = np.zeros(len(left), np.uint32)
    share = np.ones(len(left))
    for tree in range(len(bounds) - 1):
        root = bounds[tree]
        earlier[root] = root
        for node in range(root, bounds[tree + 1]):
            if left[node] == node:
                continue
            above = node
            while above > root and feature[parent[above]] != feature[node]:
                above = max(parent[above], root)
            for child in range(left[node], left[node] + 2):
                parent[child] = node
                earlier[child] = above
                share[child] = share[above] * cover[child] / cover[node]
    return earlier, share


@njit(cache=True, nogil=True)
def _share_out(
    X: np.ndarray,
    bounds: np.ndarray,
    feature: np.ndarray,
    column: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    value: np.ndarray,
    earlier: np.ndarray,
    factor: np.ndarray,
    credit: np.ndarray,
    out: np.ndarray,
) -> None:
    points = factor.shape[2]
    most_nodes = np.diff(bounds).max()
    product = np.empty((most_nodes, points))
    case = np.empty(most_nodes, np.uint8)
    for tree in range(len(bounds) - 1):
        root, size = bounds[tree], bounds[tree + 1] - bounds[tree]
        for i in range(len(X)):
            product[0] = 1.0
            case[0] = 2
            for node in range(size):
                at = root + node
                low = left[at] - root
                if low == node:
                    for q in range(points):
                        product[node, q] *= value[at]
                    continue
                x = X[i, feature[at]]
                right = column[at] != feature[at] if np.isnan(x) else x > threshold[at]
                passed = case[earlier[root + low] - root] >> 1
                case[low], case[low + 1] = passed * (2 - right), passed * (1 + right)
                for q in range(points):
                    product[low, q] = product[node, q] * factor[root + low, case[low], q]
                    product[low + 1, q] = product[node, q] * factor[root + low + 1, case[low + 1], q]
            for node in range(size - 1, -1, -1):
                low = left[root + node] - root
                if low == node:
                    continue
                gained = 0.0
                for q in range(points):
                    gained += product[low, q] * credit[root + low, case[low], q]
                    gained += product[low + 1, q] * credit[root + low + 1, case[low + 1], q]
                    product[node, q] = product[low, q] + product[low + 1, q]
                out[i, feature[root + node]] += gained
