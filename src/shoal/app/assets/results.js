// Predictions, forecasts and downloads.
"use strict";

function predictScreen({ model, prediction }) {
    const heading = title("Predict new rows", "A second file with the same input columns. It is read as the first was.");
    if (!model) return [heading, needsModel()];
    const needed = model.inputs ? `It needs ${model.inputs.slice(0, 8).map((each) => each.name).join(", ")}${model.inputs.length > 8 ? " and the rest" : ""}.` : "It needs the model's inputs.";
    const drop = dropZone("rows", prediction ? "Drop another file here" : "Drop the new rows here", needed, (file) => upload("predict", file), prediction);
    if (!prediction) return [heading, drop];
    const part = prediction.n_rows > prediction.rows.length ? `The first ${prediction.rows.length} rows are shown. ` : "";
    return [heading, notes(prediction), h("section.card", { id: "result" },
        h("div.heading", h("h2", `${counted(prediction.n_rows, "prediction")} for ${prediction.source}`), h("div.row", downloadButton("predictions.csv", "Download CSV"), downloadButton("predictions.xlsx", "Download Excel"))),
        resultTable("Predictions", prediction),
        h("p.muted", part, prediction.names.some((name) => name.startsWith("lower_")) && "Lower and upper are the ends of a 95% prediction interval. ", prediction.names.includes("novelty") && "A novelty above 0.99 marks a row unlike the training data."),
    ), drop];
}

function forecastChart({ names, rows, past, source }, name, k) {
    const column = (key) => (names.includes(key) ? rows.map((row) => row[names.indexOf(key)]) : []);
    const [middle, lower, upper] = ["forecast", "lower", "upper"].map((word) => column(`${word}_${name}`));
    const recent = past.slice(-Math.max(6 * rows.length, 60)), known = recent.map((row) => row[k + 1]), last = known.length - 1;
    const all = [...known, ...middle, ...lower, ...upper].filter(Number.isFinite), step = niceStep((Math.max(...all) - Math.min(...all) || 1) / 10);
    const [low, high] = [Math.floor(Math.min(...all) / step) * step, Math.floor(Math.max(...all) / step + 1) * step];
    const x = (t) => (100 * t) / (last + rows.length), point = (t, value) => `${x(t)} ${(100 * (high - value)) / (high - low)}`;
    const line = (values, first) => values.map((value, t) => (value === null ? "" : `${Number.isFinite(values[t - 1]) ? "L" : "M"}${point(first + t, value)}`)).join("");
    const band = lower.length && ![...lower, ...upper].includes(null) ? `${line([known[last] ?? lower[0], ...lower], last)}L${upper.map((value, t) => point(last + 1 + t, value)).reverse().join("L")}Z` : "";
    const picture = h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": `${name}, with its forecast` },
        h("path.grid", { d: "M0 0H100M0 50H100M0 100H100" }), h("path.cursor", { d: `M${x(last)} 0V100` }), h("path.band.ahead", { d: band }),
        h("path.line.past", { d: line(known, 0) }), h("path.line.ahead", { d: line([known[last], ...middle], last) }));
    return [
        h("p.muted", `${name} in ${source}: the past in grey, then the forecast${band ? " with its 95% interval" : ""}`),
        h("div.chart.series", h("div.ticks", [high, (low + high) / 2, low].map((tick) => h("span", shown(tick, digitsFor(tick, high - low))))), picture, h("span"),
            h("div.ends", h("span", cellWords(recent[0][0])), h("span", cellWords(column("time").at(-1) ?? `${rows.length} ahead`)))),
    ];
}

function forecastScreen({ data, series_model: saved, forecast }) {
    const heading = title("Forecast a series", "A column of numbers in the order of time, continued.");
    if (!data) return [heading, saved && notice("good", { message: `${saved.source} is open. It needs the table that holds the past of ${saved.outputs.join(", ")}.` }), needsData()];
    const { choices } = session, numbers = data.names.filter((_, j) => (data.columns[j]?.kind ?? "number") === "number");
    const series = [...(saved ? [[false, `${saved.outputs.join(", ")}, by ${saved.source}`]] : []), ...named(numbers)];
    if (!series.length) return [heading, emptyState("No column of numbers", "Check how the columns were read.", "data", "See the data")];
    const times = [[null, "Let Shoal look"], ["none", "None: the rows as they are"], ...named(data.names)];
    const valid = (options, value, otherwise) => (options.some(([own]) => own === value) ? value : otherwise);
    const [output, time] = [valid(series, choices.series, saved ? false : numbers.at(-1)), valid(times, choices.stamps, null)];
    const run = () => actOnTyped("forecast", () => ({ output: output || null, time, steps: typedNumber(choices.steps ?? 12) }));
    const timeFirst = ({ names, rows }) => {
        const order = [...names.keys()].sort((a, b) => (names[b] === "time") - (names[a] === "time"));
        return { names: order.map((j) => names[j]), rows: rows.map((row) => order.map((j) => row[j])) };
    };
    return [
        heading,
        card(null, h("div.fields.bottom", field("Series", menu("series", series, output, chooser("series"))), field("Time", menu("stamps", times, time, chooser("stamps"))),
            field("Steps ahead", entry("steps", choices.steps ?? 12, (steps) => choose({ steps }))), button("forecast", "Forecast", run, ".primary"))),
        forecast && [
            h("section.card", { id: "result" }, h("p.verdict", forecast.verdict), forecast.outputs.slice(0, 6).map((name, k) => forecastChart(forecast, name, k))),
            notes(forecast),
            h("div.pair",
                h("section.card", h("div.heading", h("h2", `The next ${counted(forecast.n_rows, "step")}`), downloadButton("forecast.csv", "Download CSV")), resultTable("Forecast", timeFirst(forecast))),
                forecast.scores.length > 0 && card("Held-out errors", tableOf("Held-out errors", forecast.scores, (j) => j > 0), h("p.muted", forecast.method))),
        ],
    ];
}

const EXPORTS = [
    ["model.xlsx", "Excel", "Live formulas"], ["model.py", "Python", "One plain file"], ["model.js", "JavaScript", "One module"],
    ["model.m", "MATLAB", "One function"], ["model.c", "C", "With its header"], ["model.onnx", "ONNX", "For its runtimes"],
];

function downloadScreen({ data, model, prediction, best, forecast, scripts }) {
    const heading = title("Download", "Nothing is kept once the app ends, so take what you need.");
    if (!model && !forecast) return [heading, needsModel()];
    const tiles = (items) => h("div.tiles", items.filter(Boolean).map(([name, words, help]) => button(`get-${name}`, [h("b", words), h("small", help)], () => act("download", { name }), ".tile")));
    const script = (name, words) => scripts[name] !== "" && h("section.card",
        h("div.heading", h("h2", words), scripts[name] && h("div.row", button(`copy-${name}`, "Copy", ({ target }) => copy(scripts[name], target)), downloadButton(name, "Download"))),
        scripts[name] ? h("pre", { id: name, tabindex: 0 }, scripts[name]) : h("p.muted", "A name holds a character that shells read differently, such as $ or %. Use the Python."));
    return [
        heading,
        card("Results", tiles([
            model && ["model.shoal", "The model", "Opens here again"], model && ["what-if.html", "What-if page", "One file to hand on"], model && ["report.html", "Report", "Its plots show your rows"],
            prediction && ["predictions.csv", "Predictions", `For ${prediction.source}`], best && [best.file, best.function === "optimize" ? "Best settings" : "Next runs", "As CSV"],
            forecast && ["forecast.csv", "Forecast", "As CSV"], forecast && ["series.shoal", "The series' model", "Opens here again"], data && ["table", "The table", data.name],
        ])),
        model && card("The model, to run without Shoal", tiles(EXPORTS)),
        script("repeat.sh", "Commands that repeat it all"), script("repeat.py", "The same in Python"),
    ];
}
