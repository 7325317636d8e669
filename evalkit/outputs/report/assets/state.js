// The data, what the reader has chosen, and small helpers. Names enter the page only as text nodes.

const find = (selector) => document.querySelector(selector);
const { runs, steps, grids, enoughTargets, impliedKey } = JSON.parse(find("#data").textContent);
for (const run of runs) Object.assign(run, { curves: new Map(run.curves), isShown: true });
const keys = [...new Set(runs.flatMap((run) => [...run.curves.keys()]))];
const state = { step: steps.at(-1) ?? 0, key: keys[0], filter: "" };

const shownRuns = () => runs.filter((run) => run.isShown);
const isPooled = (key) => runs.some((run) => run.curves.get(key)?.[0].isPooled);
const labels = new Map(
  keys.map((key) => {
    if (impliedKey) return [key, key === impliedKey ? "All classes" : key.slice(impliedKey.length + 1)];
    return [key, isPooled(key) ? `${key} (all classes)` : key];
  }),
);
const figure = (value) => (value == null ? "–" : value.toFixed(3));
const wholeNumbers = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const weightedNumbers = new Intl.NumberFormat("en", { maximumSignificantDigits: 6 });
const count = (value) => (Number.isInteger(value) ? wholeNumbers : weightedNumbers).format(value);

/** Give the last item at or before the chosen step. An item without a step holds at every step. */
const atStep = (items) => items?.findLast((item) => (item.step ?? 0) <= state.step);

/** Name an item's step where the slider does not. */
const stepNote = (item) => (item.step == null || item.step === state.step ? "" : ` · step ${item.step}`);

/** Give each key that passes the filter, with each shown run that has it and that run's curve at this step. */
function filteredCurves() {
  const wanted = state.filter.trim().toLowerCase();
  const shown = shownRuns();
  return keys
    .filter((key) => labels.get(key).toLowerCase().includes(wanted))
    .flatMap((key) =>
      shown.filter((run) => run.curves.has(key)).map((run) => ({ key, run, curve: atStep(run.curves.get(key)) })),
    );
}

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function coloured(made, run) {
  made.style.setProperty("--run", run.colour);
  return made;
}

function withShare(made, share) {
  made.style.setProperty("--share", share);
  return made;
}

const runLabel = (run, tag = "span") => coloured(element(tag, "run", run.name), run);

/** Show the first `size` items of a list, and more each time `button` is pressed. */
function pager(button, size, redraw) {
  let most = size;
  button.addEventListener("click", () => {
    most += 300;
    redraw();
  });
  return (items) => {
    const rest = items.length - most;
    button.hidden = rest <= 0;
    button.textContent = rest > 300 ? `Show 300 more of ${count(items.length)}` : `Show all ${count(items.length)}`;
    return items.slice(0, most);
  };
}

// A view is drawn only while it is near the screen, which keeps the slider smooth however long the page is.
const views = new Map();
const nearScreen = new IntersectionObserver(
  (changes) => {
    for (const change of changes) views.get(change.target).isNear = change.isIntersecting;
    drawViews();
  },
  { rootMargin: "200px" },
);

function lazyView(target, draw) {
  views.set(target, { draw, isStale: true, isNear: false });
  nearScreen.observe(target);
}

function drawViews(everything = false) {
  for (const view of views.values()) {
    if (view.isStale && (view.isNear || everything)) {
      view.isStale = false;
      view.draw();
    }
  }
}
