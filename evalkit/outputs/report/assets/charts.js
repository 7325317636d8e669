// What each large chart draws.

const hasCharts = !document.body.classList.contains("no-charts");

/** Give a function that draws each shown run's curve for the chosen key. `cornersOf` gives `{x, y, point}`s. */
function overlay(target, cornersOf, titles) {
  const draw = newChart(target, titles);
  const lineOf = (run) => {
    const curve = atStep(run.curves.get(state.key));
    const describe = ({ point }, event) => describePoint(run, state.key, curve, point, event);
    return { corners: cornersOf(curve), colour: run.colour, marked: curve?.best, describe };
  };
  return () => draw(shownRuns().map(lineOf));
}

const f1Corners = (curve) => pointsOf(curve).map((point) => ({ x: point.threshold, y: point.f1, point }));

function drawLegend() {
  const entries = shownRuns().flatMap((run) => {
    const curve = atStep(run.curves.get(state.key));
    return curve ? [element("span", "", runLabel(run), element("b", "", apText(curve)), stepNote(curve))] : [];
  });
  find("#legend").replaceChildren(...(entries.length ? entries : [element("span", "muted", "Not logged by this step")]));
}

/** What can be followed over steps, by name: each gives a run's `[step, value]` pairs. */
const measures = new Map();
for (const panel of runs.flatMap((run) => run.panels.flat())) {
  for (const name of panel.tiles.filter((tile) => tile.score !== null).map((tile) => tileName(panel, tile))) {
    const scoreOf = (other) => other.tiles.find((tile) => tileName(other, tile) === name)?.score;
    measures.set(name, (run) => run.panels.flat().map((other) => [other.step, scoreOf(other)]));
  }
}
for (const [name, field] of keys.length ? [["AP", "ap"], ["Max F1", "maxF1"]] : []) {
  const pairsOf = (run) => (run.curves.get(state.key) ?? []).map((curve) => [curve.step, curve[field]]);
  measures.set(`${name} of the curve chosen above`, pairsOf);
}

function trend(target) {
  const draw = newChart(target, { x: "Step", y: "", unit: false, leastXGap: 1 });
  const lineOf = (run) => {
    const [name, pairsOf] = [...measures][find("#measure").selectedIndex];
    const known = pairsOf(run).filter(([, value]) => value != null);
    const isLevel = known[0]?.[0] === null;
    const pairs = isLevel ? [steps[0], steps.at(-1)].map((step) => [step, known[0][1]]) : known;
    return {
      corners: pairs.map(([x, y]) => ({ x, y })),
      colour: run.colour,
      dashes: isLevel ? "6 6" : "none",
      hasDots: !isLevel && pairs.length <= 60,
      describe: ({ x, y }, event) => showTooltip(run, name, { Step: isLevel ? "any" : x, Value: y.toFixed(4) }, event),
    };
  };
  return () => draw(shownRuns().map(lineOf));
}

/** Draw a chart that a panel's markup describes. */
function drawDescribed(target, run) {
  const { lines: described, references, ...axes } = JSON.parse(target.dataset.chart);
  const lines = described.map(([name, xs, ys], index) => ({
    name,
    corners: xs.map((x, place) => ({ x, y: ys[place] })).filter(({ y }) => y !== null),
    colour: index < references ? "var(--muted)" : run.colour,
    dashes: index < references ? "1 5" : ["none", "8 6", "1 5", "12 5 1 5"][(index - references) % 4],
    hasDots: index >= references && xs.length <= 30,
    describe: ({ x, y }, event) => showTooltip(run, name, { [axes.x]: figure(x), [axes.y]: y.toFixed(4) }, event),
  }));
  newChart(target, axes)(lines);
  const legend = lines.map(({ name, colour, dashes }) => {
    const sample = newCanvas();
    sample.append(newPath("line", "M0 50H100", `--run: ${colour}; stroke-dasharray: ${dashes}`));
    return element("span", "", sample, name);
  });
  if (lines.length > 1) target.after(element("div", "samples", ...legend));
}
