# %% [markdown]
# # Hopfield recall
#
# A Hopfield network stores patterns in the weights between its units, each of which is on or off. By Hebb's rule,
# two units get a positive weight if they agree in most patterns, and a negative one if they disagree.
# To recall, set the units to a damaged pattern, and let each in turn take the sign of its weighted inputs.

# %%
import matplotlib.pyplot as plt
import numpy as np

import shoal

rng = np.random.default_rng(0)
down, across = np.mgrid[-5.5:6, -5.5:6]
ring = abs(np.hypot(down, across) - 4.2) < 1.3
cross = abs(abs(down) - abs(across)) < 1.5
stripes = down // 2 % 2 == 0
patterns = np.array([ring, cross, stripes])

memory = shoal.Hopfield(rule="hebb").fit(patterns)
shoal.plot.before_after(*patterns, labels=["Pattern 0", "Pattern 1", "Pattern 2"])
plt.show()

# %% [markdown]
# ## Downhill to a memory
#
# We flip about a third of the ring's pixels. One step below is a sweep over all the units.

# %%
cue = ring ^ (rng.random(ring.shape) < 0.3)
found = memory.recall(cue)
shoal.plot.recall(found)
plt.show()
assert (found.pattern == ring).all()

# %% [markdown]
# Why does it stop? The weights are symmetric, so every flip lowers the energy, −½ Σ wᵢⱼ sᵢ sⱼ with states of ±1.
# There are only so many states, so the network must come to rest in a local minimum. Storing a pattern digs one.

# %%
shoal.plot.energy(found)
plt.show()
assert (np.diff(found.energy_by_flip()) < 0).all()

# %% [markdown]
# ## False memories
#
# Storing also digs minima that nobody asked for. A pattern's negative has the same energy as the pattern.
# And a majority vote of three patterns can be stable too: the network stays there, although it was never stored.

# %%
blend = patterns.sum(axis=0) >= 2
false = memory.recall([~ring, blend])
print(false.outcome)
shoal.plot.before_after(*false.pattern, labels=["The ring's negative", "A blend of all three"])
plt.show()
assert (false.outcome == "spurious").all() and (false.pattern[1] == blend).all()

# %% [markdown]
# ## Things to try
#
# - Flip half of the pixels, and then 70%. Where does the network end?
# - Store 30 random patterns, `rng.random((30, 12, 12)) < 0.5`, and look at `memory.stable_`. Then use
#   `rule="projection"`, Shoal's default, which [holds many more](../../docs/energy.md).
