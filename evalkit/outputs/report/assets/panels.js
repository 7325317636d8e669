// Headlines, warnings, and the panels whose markup was made, and escaped, in Python.

const panelsAtStep = (run) => run.panels.map(atStep).filter(Boolean);
const distinct = (items) => [...new Set(items)].filter(Boolean);

function tileName(panel, tile) {
  return panel.key ? `${panel.key}: ${tile.label}` : tile.label;
}

/** Say how a score differs from that of the first shown run that has it. `firsts` remembers those. */
function differenceOf(firsts, name, run, score) {
  if (score === null) return "";
  if (!firsts.has(name)) firsts.set(name, { run, score });
  const first = firsts.get(name);
  const change = score - first.score;
  if (Math.abs(change) < 0.0005) return "";
  const text = (change > 0 ? "+" : "−") + figure(Math.abs(change));
  return Object.assign(element("em", change > 0 ? "passed" : "failed", text), { title: `against ${first.run.name}` });
}

function drawHeadlines() {
  const firsts = new Map();
  const rows = shownRuns().map((run) => {
    const panels = panelsAtStep(run);
    const tiles = panels.flatMap((panel) =>
      panel.tiles.map((tile) => {
        const name = tileName(panel, tile);
        const value = element("strong", "", tile.text, differenceOf(firsts, name, run, tile.score));
        return element("div", "tile", element("span", "", name, stepNote(panel)), value, element("small", "", tile.note));
      }),
    );
    const facts = distinct(panels.map((panel) => panel.facts)).map((text) => element("small", "", text));
    const figures = tiles.length ? element("div", "tiles", ...tiles) : element("p", "muted", "No figures yet");
    return element("div", "headline", element("div", "", runLabel(run, "h3"), ...facts), figures);
  });
  find("#headlines").replaceChildren(...rows);
}

function drawWarnings() {
  const items = shownRuns().flatMap((run) =>
    distinct(panelsAtStep(run).flatMap((panel) => panel.warnings)).map((text) =>
      element("li", "", element("b", "", `${run.name}: `), text),
    ),
  );
  find("#run-warnings").replaceChildren(...items);
  find("#warnings").hidden = !find("#warnings li");
}

function panelBox(run, panels, slot) {
  const notes = distinct(panels.map((panel) => (panel.key && ` · ${panel.key}`) + stepNote(panel)));
  const heading = element("h3", "", runLabel(run), element("span", "muted", ...notes));
  const box = coloured(element("div", "box panel", heading), run);
  box.insertAdjacentHTML("beforeend", panels.map((panel) => panel.html[slot]).join(""));
  return box;
}

function drawPanels(slot) {
  const holder = find(`#${slot} .panels`);
  const wereOpen = [...holder.querySelectorAll("details")].map((details) => details.open);
  const boxes = shownRuns().flatMap((run) => {
    const panels = panelsAtStep(run).filter((panel) => slot in panel.html);
    const ownKeys = [...new Set(panels.map((panel) => panel.key))];
    return ownKeys.map((key) => [run, panelBox(run, panels.filter((panel) => panel.key === key), slot)]);
  });
  holder.replaceChildren(...(boxes.length ? boxes.map(([, box]) => box) : [element("p", "muted", "Nothing yet")]));
  holder.querySelectorAll("details").forEach((details, index) => (details.open = wereOpen[index] ?? details.open));
  for (const [run, box] of hasCharts ? boxes : []) {
    for (const target of box.querySelectorAll("[data-chart]")) drawDescribed(target, run);
  }
}
