// Best settings and next runs.
"use strict";

const GOALS = [[null, "Any value"], ["maximize", "As high as possible"], ["minimize", "As low as possible"], ["target", "Hit a value"], ["subject_to", "Keep between"]];
const FREEDOMS = [[null, "Free"], ["fixed", "Fixed at"], ["bounds", "Between"]];

// What was asked of an output or an input: {how, value, low, high}.
const wishFor = (side, name) => session.choices[`${side}:${name}`] ?? { how: null };

function wishRow(side, { name, kind, levels, range = [] }, j) {
    const wish = wishFor(side, name), id = `${side}-${j}`, label = name.replace(/^probability_/, "Probability of ");
    const keep = (key) => (value) => choose({ [`${side}:${name}`]: { ...wishFor(side, name), [key]: value } });
    const box = (key, hint) => entry(`${id}-${key}`, wish[key], keep(key), { type: kind === "date" ? "date" : "text", placeholder: hint, "aria-label": `${label}, ${hint}` });
    const options = side === "output" ? GOALS : levels ? FREEDOMS.slice(0, 2) : kind === "date" ? [[null, "At its last date"], ...FREEDOMS.slice(1)] : FREEDOMS;
    const how = menu(id, options, wish.how, (value) => (keep("how")(value), session.onchange()), label);
    const level = () => menu(`${id}-value`, levels.map((each) => [each, each === true ? "yes" : each === false ? "no" : String(each)]), wish.value, keep("value"), `${label}, value`);
    const values = ["target", "fixed"].includes(wish.how) ? (levels ? level() : box("value", "value")) : ["subject_to", "bounds"].includes(wish.how) && [box("low", "from"), box("high", "to")];
    return h("div.wish", h("div", h("b", label), !levels && range.length > 0 && h("small", range.map(cellWords).join(" to "))), how, values && h("div.values", values));
}

function searchOf(model, kind) {
    const goals = { maximize: [], minimize: [], target: [], subject_to: [], fixed: [], bounds: [] };
    for (const [side, item] of [...model.outputs.map((name) => ["output", { name }]), ...model.inputs.map((each) => ["input", each])]) {
        const { how, ...wish } = wishFor(side, item.name), read = (text) => ((text ?? "") === "" ? null : item.kind === "date" ? text : typedNumber(text));
        if (how === "maximize" || how === "minimize") goals[how].push(item.name);
        else if (how === "target" || how === "fixed") {
            const value = item.levels ? (item.levels.includes(wish.value) ? wish.value : item.levels[0]) : read(wish.value);
            if (value === null) throw new Error(`Give a value for ${item.name}.`);
            goals[how].push([item.name, value]);
        } else if (how) goals[how].push([item.name, [read(wish.low), read(wish.high)]]);
    }
    if (kind === "optimize" && !(goals.maximize.length + goals.minimize.length + goals.target.length)) throw new Error("Say what you want: make an answer high or low, or have it hit a value.");
    for (const key of ["target", "subject_to", "fixed", "bounds"]) goals[key] = Object.fromEntries(goals[key]);
    return { function: kind, n: typedNumber(session.choices.n) ?? 3, goals };
}

const search = (model, kind) => actOnTyped("search", () => searchOf(model, kind));

function bestScreen({ model, best }) {
    const heading = title("Best settings", "The inputs that give what you want, or the runs that would teach the model most.");
    if (!model) return [heading, needsModel()];
    if (!model.inputs) return [heading, emptyState("This model does not know its columns", "It was saved from an estimator. Use shoal.optimize with bounds, or fit a model here.")];
    const isBest = best?.function === "optimize";
    return [
        heading,
        h("div.pair",
            card("What you want", model.outputs.slice(0, MOST_CHIPS).map((name, j) => wishRow("output", { name }, j)),
                h("div.actions", field("How many", entry("n", session.choices.n ?? 3, (n) => choose({ n }))),
                    button("optimize", "Find best settings", () => search(model, "optimize"), ".primary"), button("suggest", "Suggest next runs", () => search(model, "suggest")))),
            card("What may change", model.inputs.map((input, j) => wishRow("input", input, j)))),
        best && h("section.card", { id: "result" },
            h("div.heading", h("h2", isBest ? "The best settings found" : "The runs to make next"), downloadButton(best.file, "Download CSV")), resultTable("Settings", best),
            h("p.muted", isBest ? "Lower and upper are the ends of a 95% prediction interval. The best predicted value tends to be optimistic, so confirm it with a real run." : "Make these runs, add them to the table, and fit again.")),
        best && notes(best),
    ];
}
