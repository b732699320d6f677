# %% [markdown]
# # A model on a microcontroller
#
# A cheap gas sensor answers to heat and damp as well as to gas. Its microcontroller must turn the raw reading into a
# concentration, and has 4 KB of flash to spare.

# %% [markdown]
# ## The calibration
#
# The sensor and its test chamber are simulated. `adc` is the count from a 12-bit converter.

# %%
import re
import shutil
import subprocess
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import shoal

rng = np.random.default_rng(0)


def chamber(n):
    """Readings of the sensor at known concentrations, temperatures and humidities."""
    ppm, celsius, humidity = rng.uniform([20, 0, 20], [500, 45, 90], (n, 3)).T
    water = humidity / 100 * np.exp(celsius / 17)
    resistance = 3 * (ppm / 100) ** -0.6 * np.exp(-celsius / 80) / (1 + 0.1 * water)
    counts = 4095 / (1 + resistance) + rng.normal(0, 4, n)
    return pd.DataFrame({"adc": counts.round(), "celsius": celsius, "humidity": humidity, "ppm": ppm}).round(1)


model = shoal.fit(chamber(300), "ppm")
print(model.summary())

# %% [markdown]
# The same count can mean very different concentrations, and the curves are far from straight.
# The dots are the readings. The cold corner with high counts has none, so the model only extrapolates there.

# %%
shoal.plot.profile(model, ["adc", "celsius"])
plt.show()

# %% [markdown]
# ## A copy that fits
#
# The ensemble is far too large for the chip. `distill` trains one small network on its answers,
# [within a budget](../../docs/export.md#within-a-budget) that counts the code and the intervals too.

# %%
small = shoal.distill(model, max_bytes=4096, export={"precision": "single"})
print(small.summary())

# %% [markdown]
# On fresh readings the copy is as good as the ensemble, at a small part of its size.

# %%
fresh, results = chamber(2000), {}
for name, each in {"ensemble": model, "gas": small}.items():
    shoal.export(each, f"{name}.c", precision="single")
    flash = re.search(r"FLASH_BYTES (\d+)", Path(f"{name}.h").read_text())[1]
    results[f"{name}.c"] = each.evaluate(fresh) | {"bytes": int(flash)}
results = pd.DataFrame(results.values(), index=list(results))
print(results[["bytes", "rmse", "coverage"]].round(2))
assert results.bytes["gas.c"] <= 4096 and results.rmse["gas.c"] < 1.1 * results.rmse["ensemble.c"]

# %% [markdown]
# ## The firmware
#
# `gas.c` and `gas.h` need no heap, and no library but `math.h`. Before they go on the chip, try them on this computer,
# if it has a C compiler. The last reading is from a broken wire. It gets a wide interval, and a
# [status](../../docs/export.md#intervals-novelty-and-status) other than 0, on which the firmware should act.

# %%
Path("main.c").write_text(r"""
#include <stdio.h>
#include "gas.h"

int main(void) {
    float x[GAS_INPUTS];
    gas_answer a;
    while (scanf("%f %f %f", &x[GAS_INPUT_ADC], &x[GAS_INPUT_CELSIUS], &x[GAS_INPUT_HUMIDITY]) == 3) {
        int status = gas_assess(x, &a);
        printf("%7.2f ppm (%.1f to %.1f), status %d\n", a.y[0], a.lower[0], a.upper[0], status);
    }
}
""")
readings = fresh.head(3).drop(columns="ppm")
print("The truth:", fresh.ppm.head(3).to_numpy(), " Python:", small.predict(readings).round(2))

if shutil.which("cc"):
    subprocess.run(["cc", "-Os", "main.c", "gas.c", "-lm", "-o", "gas"], check=True)
    typed = readings.to_string(header=False, index=False) + "\n0 20 50"
    print(subprocess.check_output(["./gas"], input=typed, text=True))
