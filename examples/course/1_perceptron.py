# %% [markdown]
# # The perceptron, step by step
#
# A perceptron multiplies each input by a weight, adds them up with a bias, and answers by the sign of the sum.
# With two inputs, the points where the sum is zero form a line. The perceptron learns from its mistakes alone:
# it adds a misclassified row to its weights if the sum should have been positive, and subtracts it otherwise.

# %% [markdown]
# ## By hand
#
# Here is logical AND, with 1 for true and −1 for false. The bias is the weight of an extra input that is always 1.
# A sum of exactly zero counts as a mistake, so the first row always is one.

# %%
import matplotlib.pyplot as plt
import numpy as np

import shoal

X = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
y = np.array([1, -1, -1, -1])

weights = np.zeros(3)
for row, target in zip(X, y, strict=True):
    inputs = np.append(1, row)
    total = weights @ inputs
    if target * total <= 0:
        weights += target * inputs
    print(f"row {row!s:8} target {target:2}   sum {total:2.0f}   bias and weights {weights}")

# %% [markdown]
# Shoal reaches the same weights if it neither standardizes the inputs nor shuffles the rows.

# %%
perceptron = shoal.Perceptron(scale=False, shuffle=False).fit(X, y)
print(perceptron.intercept_, perceptron.coef_)
assert (perceptron.weights_[0].ravel() == weights).all()

# %% [markdown]
# ## In pictures
#
# Now two clouds of points. In each panel the ringed row was a mistake, and moved the line from dashed to solid.
# One update can spoil rows that were right before. Yet if some line separates the classes, the updates come to
# an end: that is the perceptron convergence theorem.

# %%
rng = np.random.default_rng(2)
points = rng.uniform(-1, 1, (40, 2))
side = points @ [1, 2] - 0.5
points, classes = points[abs(side) > 0.2], side[abs(side) > 0.2] > 0

shoal.plot.perceptron_steps(shoal.Perceptron(), points, classes)
plt.show()
assert shoal.Perceptron().fit(points, classes).separated_

# %% [markdown]
# ## Things to try
#
# - Narrow the gap between the classes from `0.2` to `0.01`, with more points. How many updates does it take now?
# - Set `rate=0.1`. Why do the pictures stay the same when the weights start at zero?
