# %% [markdown]
# # Kolmogorov's construction
#
# Kolmogorov proved in 1957 that every continuous function of two variables on a square can be written with addition
# and continuous functions of one variable alone:
#
# f(x, y) = χ₁(ψ₁(x) + φ₁(y)) + … + χ₅(ψ₅(x) + φ₅(y))
#
# That is a network with five hidden units, and curves in place of weights. The **inner** functions ψ and φ are the
# same for every f. Only the **outer** functions χ depend on it. We build it for f = xy. Nothing is trained.

# %%
import matplotlib.pyplot as plt
import numpy as np

import shoal
from shoal.superposition import approximate


def f(x, y):
    return x * y


square = [(0, 1), (0, 1)]
network = approximate(f, square, "kolmogorov", rounds=1)
shoal.plot.hecht_nielsen(network)
plt.show()

# %% [markdown]
# ## A hidden value is an address
#
# The inner functions are staircases. Each hidden unit therefore cuts the square into small cells with narrow gaps
# between them, and its value is different on every cell. The outer function only has to look up f at that address,
# which is why it is so jagged.
#
# A point in a gap has no address. But the five units have their gaps in different places, so at most two of them miss
# any point, and the majority is right. The hidden values are the same whatever the function:

# %%
other = approximate(lambda x, y: np.sin(x + y), square, "kolmogorov", rounds=1)
print(np.array(network.hidden_values(0.3, 0.8), float).round(4))
print(np.array(other.hidden_values(0.3, 0.8), float).round(4))
assert list(network.hidden_values(0.3, 0.8)) == list(other.hidden_values(0.3, 0.8))

# %% [markdown]
# ## Round after round
#
# One round of looking up removes only a share of the error. The next round treats what is left, on much finer cells.
# The error falls geometrically, and stays under the bound from the proof. The theorem is the limit of endless rounds.

# %%
networks = [network, *(approximate(f, square, "kolmogorov", rounds=rounds) for rounds in (2, 3))]
for rounds, each in enumerate(networks, 1):
    print(f"after round {rounds}: largest error {each.error:.3f}, bound {each.bound:.3f}")
    assert each.error <= each.bound

# %% [markdown]
# ## Why we train networks instead
#
# The theorem keeps the number of units small by putting all the difficulty into the outer functions. An ordinary
# layer of smooth sigmoids, as in Cybenko's theorem, has more units but needs far fewer numbers for a far smaller error.

# %%
smooth = approximate(f, square, "cybenko", tol=1e-6)
for name, each in ("Kolmogorov, 3 rounds", networks[-1]), ("Sigmoids", smooth):
    print(f"{name:21} {each.hidden[0]:3} units   {float(each.size):8.2g} numbers   error {each.error:.2g}")
assert smooth.size < networks[-1].size and smooth.error < networks[-1].error

# %% [markdown]
# ## Things to try
#
# - Add `weight=0.25`, the share of the error that each hidden unit takes on. What happens to the error, and to the
#   bound?
# - A [Kolmogorov-Arnold network](../../docs/kan.md) keeps the curves on the edges, but makes them smooth and learns
#   them. Fit `shoal.KANRegressor` to samples of xy, and draw it with `shoal.plot.edges`.
