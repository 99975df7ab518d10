"""Draw the README's picture: recorded, corrected and true rates in a simulated survey."""

from matplotlib.figure import Figure

import jaxsampler as js

df, population = js.simulate(rows=4000, items=5, hidden_share=0.2, learning_share=0.4)
truth = df["weight"] @ df.filter(like="true_") / df["weight"].sum()
design = {"cluster": "psu", "strata": "stratum", "weight": "weight"}
rates = 100 * js.fit(df, population.index, "x1 + x2 + x3", suspect="old", **design).rates()

figure = Figure(figsize=(7, 2.6), layout="constrained")
ax = figure.subplots()
ax.hlines(rates.index, rates["low"], rates["high"])
ax.plot(rates["recorded"], rates.index, "o", color="grey", fillstyle="none", label="recorded")
ax.plot(rates["estimate"], rates.index, "o", label="corrected, with 95% interval")
ax.plot(100 * truth, rates.index, "k|", markersize=14, label="the same people's true answers")
ax.set(xlabel='"yes", % of a simulated survey', xlim=(0, None), ylim=(4.5, -0.5))
ax.legend(frameon=False, loc="lower right")
figure.savefig("rates.png", dpi=110)
