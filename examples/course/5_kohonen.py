# %% [markdown]
# # A Kohonen net spreads over its data
#
# A self-organizing map is a grid of units, each with a position among the data. For each row, the nearest unit wins
# and moves towards it, and pulls its neighbours on the grid along. There is no target. The neighbourhood starts wide
# and shrinks, and so does the learning rate.
#
# We start with all units in a tangle at the centre of a triangle of points. Lines join neighbours on the grid.
# The wide neighbourhood first puts the units in order, and the narrow one then lets them spread to the edges.

# %%
import matplotlib.pyplot as plt
import numpy as np

import shoal

rng = np.random.default_rng(0)
points = rng.dirichlet([1, 1, 1], 1000) @ [[0, 0], [1, 0], [0.5, 0.9]]
tangle = rng.normal(points.mean(axis=0), 0.04, (8, 8, 2))

som = shoal.SOM((8, 8), trainer="online", init=tangle, max_iter=30).fit(points)
shoal.plot.lattice_stages(som, points, epochs=[0, 1, 15, 30])
plt.show()

# %% [markdown]
# ## Without neighbours
#
# With a radius of zero only the winner moves. The units still cover the data, and lie even closer to it: the
# quantization error, a row's mean distance from its winner in standardized units, is lower.
# But the grid stays tangled, so a place on the map
# means nothing. The topographic error measures that: the share of rows whose two nearest units are not neighbours.

# %%
alone = shoal.SOM((8, 8), trainer="online", init=tangle, max_iter=30, radius=0).fit(points)

figure, panels = plt.subplots(1, 2, figsize=(8, 3.6), layout="constrained")
for ax, (name, model) in zip(panels, {"With neighbours": som, "Winner only": alone}.items(), strict=True):
    shoal.plot.lattice(model, points, ax=ax).set_title(name)
    print(f"{name:16} quantization {model.quantization_error_:.3f}   topographic {model.topographic_error_:.0%}")
plt.show()
assert alone.quantization_error_ < som.quantization_error_
assert alone.topographic_error_ > 0.5 > 0.1 > som.topographic_error_

# %% [markdown]
# ## A chain
#
# A grid of one row has fewer dimensions than the data, so it folds to fill the triangle. A flat map of a table with
# many columns does the same, out of sight.

# %%
chain = shoal.SOM((1, 60)).fit(points)
shoal.plot.lattice(chain, points)
plt.show()

# %% [markdown]
# ## Things to try
#
# - Start with a narrow neighbourhood, `radius=(1, 0.65)`. How many epochs does the net now need to untangle?
# - Crowd the points into one corner with `dirichlet([4, 1, 1], 1000)`. Where do the units go?
