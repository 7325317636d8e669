// The Plotly charts. Plotly reads markup in its labels, so no name is ever handed to it.

const hasCharts = find("#plotly-loader") !== null;
const canPlot = () => "Plotly" in window;
const isTouched = matchMedia("(pointer: coarse)").matches;
const theme = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

function plot(target, traces, { x, y, unit = true, legend = false, xTick }) {
  const axis = (text) => ({
    title: { text, standoff: 6 },
    gridcolor: theme("line"),
    zeroline: false,
    fixedrange: isTouched, // so that a finger scrolls the page
    ...(unit && { range: [-0.015, 1.025], tickformat: "~g" }),
  });
  const layout = {
    xaxis: { ...axis(x), dtick: xTick },
    yaxis: axis(y),
    font: { family: theme("font"), size: 12, color: theme("muted") },
    margin: { l: unit ? 46 : 58, r: 8, t: 6, b: 40 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    showlegend: legend,
    legend: { orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom" },
    hovermode: "closest",
    hoverdistance: 60,
    dragmode: isTouched ? false : "zoom",
    uirevision: y, // a zoom outlasts a move of the slider
  };
  Plotly.react(target, traces, layout, { displayModeBar: false, responsive: true, showTips: false });
}

/** Draw each shown run's curve for the chosen key. `lineOf` gives its `{x, y, point}` corners. */
function overlay(target, lineOf, titles) {
  if (!canPlot()) return;
  const isNew = !target.drawn;
  target.drawn = shownRuns().map((run) => {
    const curve = atStep(run.curves.get(state.key));
    return { run, curve, line: lineOf(curve) };
  });
  const traces = target.drawn.map(({ run, line }) => ({
    x: line.map((corner) => corner.x),
    y: line.map((corner) => corner.y),
    mode: "lines",
    line: { color: run.colour, width: 2.25 },
    hoverinfo: "none",
  }));
  const marked = target.drawn.filter(({ curve, line }) => line[curve?.best]);
  traces.push({
    x: marked.map(({ curve, line }) => line[curve.best].x),
    y: marked.map(({ curve, line }) => line[curve.best].y),
    mode: "markers",
    marker: { color: marked.map(({ run }) => run.colour), size: 10, line: { color: theme("paper"), width: 2 } },
    hoverinfo: "skip",
  });
  plot(target, traces, titles);
  if (isNew) followPointer(target);
}

function followPointer(target) {
  const cursor = target.appendChild(Object.assign(element("div", "cursor"), { hidden: true }));
  const describe = ({ points: [found] }) => {
    const { run, curve, line } = target.drawn[found.curveNumber];
    const { x0, x1, y0, y1 } = found.bbox; // measured from the chart's offset parent
    const [x, y] = [(x0 + x1) / 2 - target.offsetLeft, (y0 + y1) / 2 - target.offsetTop];
    const frame = target.getBoundingClientRect();
    Object.assign(coloured(cursor, run).style, { left: `${x}px`, top: `${y}px` });
    cursor.hidden = false;
    showTooltip(run, state.key, curve, line[found.pointIndex].point, frame.left + x, frame.top + y);
  };
  target.on("plotly_hover", describe);
  target.on("plotly_click", describe);
  target.on("plotly_unhover", () => {
    cursor.hidden = true;
    hideTooltip();
  });
}

function drawLegend() {
  const entries = shownRuns().flatMap((run) => {
    const curve = atStep(run.curves.get(state.key));
    return curve ? [element("span", "", runLabel(run), element("b", "", apText(curve)), stepNote(curve))] : [];
  });
  find("#legend").replaceChildren(...(entries.length ? entries : [element("span", "muted", "Not logged by this step")]));
}

const f1Line = (curve) => pointsOf(curve).map((point) => ({ x: point.threshold, y: point.f1, point }));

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

function drawTrend() {
  if (!canPlot()) return;
  const pairsOf = [...measures.values()][find("#measure").selectedIndex];
  const traces = shownRuns().map((run) => {
    const known = pairsOf(run).filter(([, value]) => value != null);
    const isLevel = known[0]?.[0] === null;
    const pairs = isLevel ? [steps[0], steps.at(-1)].map((step) => [step, known[0][1]]) : known;
    return {
      x: pairs.map(([step]) => step),
      y: pairs.map(([, value]) => value),
      mode: isLevel || pairs.length > 60 ? "lines" : "lines+markers",
      line: { color: run.colour, width: 2, dash: isLevel ? "dash" : "solid" },
      hovertemplate: "step %{x}: %{y:.4f}<extra></extra>",
    };
  });
  plot(find("#trend"), traces, { x: "Step", y: "", unit: false, xTick: steps.at(-1) - steps[0] < 10 ? 1 : undefined });
}

/** Draw a chart that a panel's markup describes. */
function drawDescribed(target, run) {
  const { x, y, lines, references, unit } = JSON.parse(target.dataset.chart);
  const traces = lines.map(([name, xs, ys], index) => {
    const isReference = index < references;
    const dash = isReference ? "dot" : ["solid", "dash", "dashdot", "longdash", "dot"][(index - references) % 5];
    return {
      name,
      x: xs,
      y: ys,
      mode: isReference || xs.length > 30 ? "lines" : "lines+markers",
      line: { color: isReference ? theme("muted") : run.colour, width: 2, dash },
      hovertemplate: "%{x:.3~f}: %{y:.4f}<extra></extra>",
    };
  });
  plot(target, traces, { x, y, unit, legend: lines.length > 1 });
}
