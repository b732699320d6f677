# %% [markdown]
# # A survey with weights
#
# A county wants more people on its buses. It can add stops, so that nobody walks more than eight minutes,
# or add buses, so that waits are three minutes shorter. It has a survey of who takes the bus.
# Which plan wins more riders?

# %% [markdown]
# ## The survey
#
# The county is simulated. The survey asked 400 people in each kind of area, although few live in villages.
# So each answer has a weight: the number of people that it stands for. Some did not give their age.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import expit

import shoal

rng = np.random.default_rng(0)
n = 200_000
area = rng.choice(["town", "suburb", "village"], n, p=[0.6, 0.3, 0.1])
village = area == "village"
county = pd.DataFrame(
    {
        "area": area,
        "age": rng.integers(16, 86, n),
        "cars": rng.binomial(2, np.where(area == "town", 0.3, 0.6)),
        "walk": rng.gamma(4, np.where(village, 4, 1.5)).round(),
        "wait": rng.uniform(5, np.where(village, 60, 30)).round(),
    }
)


def chance(people):
    """The true chance that each of these people takes the bus."""
    by_age = ((people.age - 48) / 22) ** 2
    return expit(2.5 + by_age - 0.9 * people.cars - 0.12 * people.walk - 2 * np.log(people.wait / 5))


county["rides"] = rng.random(n) < chance(county)
survey = county.groupby("area").sample(400, random_state=0)
survey["weight"] = survey.area.map(county.area.value_counts() / 400)
survey["age"] = survey.age.mask(rng.random(len(survey)) < 0.05)
print(survey.sample(5, random_state=0))

# %% [markdown]
# ## The model
#
# The [weights](../../docs/validation.md#weights-and-counts) count in the fit and in its scores, which are therefore for
# the county and not for the sample. The linear model beside it is logistic regression.

# %%
model = shoal.fit(survey, "rides", sample_weight="weight")
print(model.summary())

# %% [markdown]
# The network does better because it can bend: the young and the old both ride more,
# and a minute counts for most where waits are short.

# %%
figure, axes = plt.subplots(1, 2, figsize=(8, 3.4), layout="constrained", sharey=True)
for ax, column in zip(axes, ["age", "wait"], strict=True):
    shoal.plot.profile(model, column, ax=ax)
plt.show()

# %% [markdown]
# ## Average effects
#
# By how much does one more car, or one more minute, change the chance of riding? These are averages over the county,
# with 95% intervals. Each interval holds the true effect.

# %%
effects = shoal.explain.effects(model).set_index("column").loc[["cars", "walk", "wait"], ["estimate", "lower", "upper"]]
effects["truth"] = [
    (chance(county.assign(**{c: county[c] + 0.001})) - chance(county)).mean() / 0.001 for c in effects.index
]
print(effects.round(4))
assert effects.truth.between(effects.lower, effects.upper).all()

# %% [markdown]
# ## The two plans
#
# Change each person's answers as a plan would, predict again, and average with the weights.
# More buses win, as they do in truth. Without the weights, the villagers count too much,
# and the share of riders comes out far too low.

# %%
plans = {
    "today": lambda people: people,
    "more stops": lambda people: people.assign(walk=people.walk.clip(upper=8)),
    "more buses": lambda people: people.assign(wait=(people.wait - 3).clip(lower=5)),
}
chances = pd.DataFrame({name: model.predict_proba(plan(survey))[:, 1] for name, plan in plans.items()})
riders = 100 * pd.DataFrame(
    {
        "weighted": chances.apply(np.average, weights=survey.weight),
        "unweighted": chances.mean(),
        "truth": {name: chance(plan(county)).mean() for name, plan in plans.items()},
    }
)
print("Riders, in percent", riders.round(1), "\nGain, in points", (riders - riders.loc["today"])[1:].round(1), sep="\n")
assert riders.weighted.idxmax() == riders.truth.idxmax() == "more buses"

# %% [markdown]
# A survey shows association. Here that is also the effect, since the simulation has no hidden cause.
# In a real county, people who like buses may have moved near a stop.
