"""The report's sections for a dynamic model."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from shoal import plot
from shoal.common.errors import DataError
from shoal.common.markup import box, element, figure, table
from shoal.dynamic.base import DynamicModel
from shoal.reporting.reproduce import constructor_call


def signal_sections(model: DynamicModel) -> Iterator[str]:
    held = model.held_out_
    lines = [held.verdict(), held.method()] if held else ["No time was held out, so there is no verdict."]
    yield box("div", [element("p", line) for line in lines], "verdict")
    yield from (element("p", note, "warning") for note in model.remarks_ or ())
    if held:
        yield table(held.rows(model.output_names_), "<" + ">" * len(held.one_step))
    yield element("h2", "How well it predicts")
    if not model.traces_:
        yield element("p", "No held-out samples are at hand. For these plots, use `shoal identify --report`.")
    else:
        figures = []
        for name in model.output_names_[:4]:
            figures.append(
                figure(
                    partial(plot.free_run, model, output=name),
                    "Free-run simulation: the model is fed its own outputs.",
                    (10, 3.2),
                )
            )
            for other in [None, *model.input_names_[:5]]:
                caption = "Residual correlation. Bars outside the band are structure that the model missed."
                if other is None:
                    caption += " A model trained for free run leaves coloured noise as it is."
                figures.append(
                    figure(partial(plot.residual_correlation, model, with_input=other, output=name), caption)
                )
        yield box("div", figures, "figures")
    if model.input_names_ and not model.forecaster_:
        yield element("h2", "Its step response")
        yield element("p", "To a small step of each input, from rest at the inputs' means. Times are in samples.")
        with suppress(DataError):  # it may have no rest there
            rows = [
                (*names, f"{gain:.4g}" + " a sample" * integrating, f"{constant:.3g}", f"{dead_time:.3g}")
                for names, gain, constant, dead_time, integrating in model.characteristics().itertuples()
            ]
            yield table([("Input", "Output", "Gain", "Time constant", "Dead time"), *rows], "<<>>>")
    yield element("h2", "The network")
    yield element("p", model.describe())
    if model.ensemble_.members:
        yield box("div", [figure(partial(plot.history, model), "The last stage of training.")], "figures")
    yield element("h2", "To fit it again")
    yield element(
        "pre",
        f"{constructor_call(model)}.fit({f'data[{model.input_names_}]' if model.input_names_ else None}, "
        f"data[{model.output_names_}])",
    )
