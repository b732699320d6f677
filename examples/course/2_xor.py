# %% [markdown]
# # XOR needs a hidden layer
#
# Exclusive or is true when exactly one of its two inputs is. The two true cases lie on one diagonal of a square and
# the two false ones on the other, so no line separates them, and a perceptron never stops making mistakes.

# %%
import matplotlib.pyplot as plt
import numpy as np

import shoal

X = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
y = np.array([0, 1, 1, 0])

print("Separable by a line:", shoal.is_separable(X, y))
print(shoal.Perceptron().fit(X, y).describe())

# %% [markdown]
# ## Two hidden units
#
# Each hidden unit draws a line of its own, and the output unit combines them: one class lies in the strip between
# the lines. The diagram has each weight on its connection and each bias in its unit.

# %%
network = shoal.MLPClassifier(hidden=(2,)).fit(X, y)
print(network.predict(X))
assert network.score(X, y) == 1

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
shoal.plot.regions(network, X, y, ax=left)
shoal.plot.network(network, ax=right)
plt.show()

# %% [markdown]
# ## What the hidden layer does
#
# The output unit still draws only a line, but it sees the hidden units' values in place of the inputs.
# The hidden layer has moved the four points to where one line is enough. Two of them land on the same spot.

# %%
first, second = network.weights_  # the biases are in row 0
hidden = np.tanh(first[0] + X @ first[1:])
print(hidden.round(2))
assert shoal.is_separable(hidden, y)

figure, ax = plt.subplots(figsize=(4.5, 4), layout="constrained")
for value, marker in (0, "o"), (1, "s"):
    ax.scatter(*hidden[y == value].T, marker=marker, s=70, label=f"XOR = {value}")
bias, across, up = second.ravel()
ax.axline((0, -bias / up), slope=-across / up, color="black", label="the output unit's line")
ax.set(xlabel="Hidden unit 1", ylabel="Hidden unit 2", xlim=(-1.2, 1.2), ylim=(-1.2, 1.2))
ax.legend(loc="lower right")
plt.show()

# %% [markdown]
# ## Local minima
#
# Training starts from random weights, and so small a network often ends where no small change helps although a row
# is still wrong. By default Shoal notices this on a truth table and starts again. `restarts=1` forbids that.

# %%
solved = {
    restarts: sum(
        shoal.MLPClassifier((2,), restarts=restarts, random_state=seed).fit(X, y).score(X, y) == 1 for seed in range(20)
    )
    for restarts in (1, "auto")
}
print("Seeds that solve it, of 20:", solved)
assert solved[1] < solved["auto"] == 20

# %% [markdown]
# ## Things to try
#
# - Keep `restarts=1` and use four hidden units. How often does training get stuck now?
# - One hidden unit is enough if the inputs also reach the output directly: draw `hidden=(1,), skip=True`.
