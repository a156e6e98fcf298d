"""FTRL-Proximal as its paper gives it, in float64."""

import numpy as np


def reference(
    w, gradient, steps, keep_start, lr, power=0.5, n=0.1, l1=0, l2=0, shrinkage=0, beta=0
):
    w, path = np.array(w, float), []
    z = -w * ((beta + n**power) / lr + 2 * l2) - np.sign(w) * l1 if keep_start else 0 * w
    for step in range(steps):
        g = gradient(w, step)
        n, earlier = n + g**2, n
        z = z + g + 2 * shrinkage * w - w * (n**power - earlier**power) / lr
        w = np.where(abs(z) <= l1, 0, -(z - np.sign(z) * l1) / ((beta + n**power) / lr + 2 * l2))
        path.append(w)
    return np.array(path)


def arguments(lr, power=0.5, n=0.1, l1=0, l2=0, shrinkage=0, beta=0):
    return {
        "learning_rate": lr,
        "learning_rate_power": -power,
        "initial_accumulator_value": n,
        "l1_regularization_strength": l1,
        "l2_regularization_strength": l2,
        "l2_shrinkage_regularization_strength": shrinkage,
        "beta": beta,
    }
