// Which sections there are, and what the controls do.

let isDrawPending = false;

function redraw() {
  for (const view of views.values()) view.isStale = true;
  hideTooltip();
  if (isDrawPending) return;
  isDrawPending = true;
  requestAnimationFrame(() => {
    isDrawPending = false;
    drawWarnings();
    drawViews();
  });
}

function choose(key, scrolls = false) {
  if (key !== state.key) {
    state.key = key;
    find("#key").selectedIndex = keys.indexOf(key);
    redraw();
  }
  if (scrolls) find("#comparison").scrollIntoView({ behavior: "smooth", block: "nearest" });
}

function addSection(id, parts) {
  const section = find(`#${id}`);
  section.hidden = false;
  find("nav").append(Object.assign(element("a", "", section.dataset.title), { href: `#${id}` }));
  for (const [selector, draw] of Object.entries(parts)) lazyView(find(selector), draw);
}

function addSections() {
  const slots = new Set(runs.flatMap((run) => run.panels.flat().flatMap((panel) => Object.keys(panel.html))));
  const addPanels = (slot) => slots.has(slot) && addSection(slot, { [`#${slot}`]: () => drawPanels(slot) });
  const charts = {
    "#legend": drawLegend,
    "#overlay": overlay(find("#overlay"), outlineOf, { x: "Recall", y: "Precision" }),
    "#f1": overlay(find("#f1"), f1Corners, { x: "Threshold", y: "F1" }),
  };
  addPanels("gate");
  if (runs.some((run) => run.panels.flat().some((panel) => panel.tiles.length))) {
    addSection("overview", { "#overview": drawHeadlines });
  }
  if (keys.length) addSection("figures", { ...(hasCharts && charts), "#cards": drawCards });
  if (hasCharts && steps.length > 1 && measures.size) addSection("progress", { "#trend": trend(find("#trend")) });
  if (keys.length) addSection("classes", { "#classes": drawClassTableSoon });
  ["oks", "ap", "sweep", "explain", "settings"].forEach(addPanels);
}

function addControls() {
  for (const run of runs) {
    const button = find("#runs").appendChild(runLabel(run, "button"));
    button.setAttribute("aria-pressed", true);
    button.addEventListener("click", () => {
      run.isShown = !run.isShown;
      button.setAttribute("aria-pressed", run.isShown);
      redraw();
    });
  }

  const [slider, label] = [find("#step"), find("#stepper output")];
  find("#stepper").hidden = !steps.length;
  Object.assign(slider, { max: steps.length - 1, value: steps.length - 1, disabled: steps.length < 2 });
  label.textContent = state.step;
  label.style.minWidth = `${label.textContent.length}ch`;
  slider.addEventListener("input", () => {
    label.textContent = state.step = steps[slider.value];
    slider.setAttribute("aria-valuetext", state.step);
    redraw();
  });

  for (const name of labels.values()) find("#key").add(new Option(name));
  find("#key").addEventListener("change", (event) => choose(keys[event.target.selectedIndex]));
  for (const name of measures.keys()) find("#measure").add(new Option(name));
  find("#measure").addEventListener("change", redraw);

  const filters = document.querySelectorAll(".filter");
  for (const filter of filters) {
    filter.addEventListener("input", () => {
      state.filter = filter.value;
      for (const other of filters) if (other !== filter) other.value = filter.value;
      drawCards();
      drawClassTable();
    });
  }
  document.addEventListener("click", (event) => event.target.closest("th") && sortByHead(event.target.closest("th")));
  addEventListener("scroll", hideTooltip, { passive: true });
  addEventListener("pointerdown", hideTooltip);
  addEventListener("beforeprint", () => drawViews(true));
}

addControls();
addSections();
drawWarnings();
drawViews(true);
