# %% [markdown]
# # A forecast
#
# A maker of garden pumps must book next year's production, month by month, for each of 40 products.
# It wants enough to meet the orders in nine months out of ten, and no more than that takes.

# %% [markdown]
# ## The orders
#
# They are simulated: a level that wanders and grows, a summer season, and noise.
# Shoal gets eight years, and we keep the ninth for the check.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import shoal

rng = np.random.default_rng(0)
months = pd.date_range("2017-01", "2025-12", freq="MS")
season = np.array([0.8, 0.75, 0.9, 1, 1.15, 1.3, 1.35, 1.2, 1, 0.9, 0.8, 0.85])[months.month - 1]


def product():
    level = 400 * np.exp(np.cumsum(rng.normal(0.005, 0.012, len(months))))
    return (level * season * rng.lognormal(0, 0.04, len(months))).round()


orders = pd.DataFrame({f"pump {k}": product() for k in range(1, 41)}, index=months)
past, coming = orders.loc[:"2024"], orders.loc["2025":]
print(past.iloc[-4:, :5])

# %% [markdown]
# ## One product
#
# Without inputs, `NARX` [forecasts a series](../../docs/forecasting.md) from its own past. It finds the season itself.
# Eight years of months are too few for a network, so it keeps to simpler methods.
# Two held-out years rank those only roughly, which is why the check below uses all the products.

# %%
series = past["pump 1"]
model = shoal.NARX().fit(None, series)
print(model.summary())

# %%
lower, upper = model.forecast_interval(series, steps=12, level=0.8).T
figure, ax = plt.subplots(figsize=(8, 3.6), layout="constrained")
ax.plot(series["2021":], color="grey", label="past")
ax.plot(coming.index, model.forecast(series, steps=12), label="forecast")
ax.fill_between(coming.index, lower, upper, alpha=0.25, label="80% interval")
ax.plot(coming["pump 1"], "k.", label="what came")
ax.set(ylabel="orders for pump 1")
ax.legend()
plt.show()

# %% [markdown]
# ## The plan
#
# Orders should pass the upper end of an 80% interval in one month out of ten. So that is what to book.

# %%
forecast, booked = pd.DataFrame(index=coming.index), pd.DataFrame(index=coming.index)
for name, series in past.items():
    model = shoal.NARX().fit(None, series)
    forecast[name] = model.forecast(series, steps=12)
    booked[name] = np.ceil(model.forecast_interval(series, steps=12, level=0.8)[:, 1])
print(booked.iloc[:4, :5])

# %% [markdown]
# ## Against what came
#
# One product's year says little about a forecast, but forty do. The forecasts miss by less than last year's orders
# would have. They run a little low, since Shoal lets no trend go on for ever and this growth never slows.
# So the bookings were enough in most months, but in somewhat fewer than nine out of ten.

# %%
guesses = {"last year's orders": past.tail(12).to_numpy(), "forecast": forecast, "booked": booked}
results = pd.DataFrame(
    {
        "mean miss, %": {name: (guess / coming - 1).abs().mean(axis=None) for name, guess in guesses.items()},
        "months with enough, %": {name: (coming <= guess).mean(axis=None) for name, guess in guesses.items()},
    }
)
print((100 * results).round(1))
assert results.loc["booked", "months with enough, %"] > 0.8
