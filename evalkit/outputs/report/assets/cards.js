// A card for each run and key. They are plain SVG: hundreds of Plotly charts would take many seconds.

const cardPlot = document.createElement("template");
cardPlot.innerHTML = `<svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
  <path class="grid" d="M0 0H100V100H0ZM50 0V100M0 50H100"/>
  <path class="area"/><path class="line"/><path class="best"/><path class="cursor"/></svg>`;

const apText = (curve) => (curve.positives > 0 ? `AP ${figure(curve.ap)}` : "no positives");
const spot = (x, y) => `${(100 * x).toFixed(1)} ${(100 - 100 * y).toFixed(1)}`;
const dot = (corner) => (corner ? `M${spot(corner.x, corner.y)}h0` : "");
const cards = new Map(runs.map((run) => [run, new Map()]));

function newCard(run, key) {
  const title = Object.assign(element("button", "key", labels.get(key)), { title: labels.get(key) });
  const [label, ap, svg] = [runLabel(run), element("span", "ap"), cardPlot.content.firstChild.cloneNode(true)];
  const caption = element("span", "");
  const axis = element("p", "axis", element("span", "", "0"), caption, element("span", "", "1"));
  const node = coloured(element("article", "card", title, element("p", "", label, ap), svg, axis), run);
  const [, area, line, best, cursor] = svg.children;
  let [shown, outline] = [null, []];

  function describe(event) {
    const frame = svg.getBoundingClientRect();
    const [x, y] = [(event.clientX - frame.left) / frame.width, (frame.bottom - event.clientY) / frame.height];
    const distance = (corner) => Math.hypot(corner.x - x, corner.y - y);
    const nearest = outline.reduce((one, other) => (distance(other) < distance(one) ? other : one), outline[0]);
    cursor.setAttribute("d", dot(nearest));
    if (nearest) showTooltip(run, key, shown, nearest.point, event.clientX, event.clientY);
  }
  svg.addEventListener("pointermove", describe);
  svg.addEventListener("pointerup", describe);
  svg.addEventListener("pointerleave", (event) => {
    cursor.removeAttribute("d");
    if (event.pointerType === "mouse") hideTooltip(); // a finger leaves as soon as it has tapped
  });
  node.addEventListener("click", (event) => choose(key, !svg.contains(event.target)));

  lazyView(node, () => {
    outline = outlineOf(shown);
    const path = outline.length ? `M${outline.map(({ x, y }) => spot(x, y)).join("L")}` : "";
    line.setAttribute("d", path);
    area.setAttribute("d", path && `${path}V100H${100 * outline[0].x}Z`);
    best.setAttribute("d", dot(outline[shown?.best]));
  });

  function draw(curve) {
    node.classList.toggle("chosen", hasCharts && key === state.key);
    caption.textContent = `recall${curve ? stepNote(curve) : ""}`;
    ap.textContent = curve ? apText(curve) : "not logged yet";
    shown = curve;
    return node;
  }
  return draw;
}

const firstCards = pager(find("#more-cards"), innerWidth > 700 ? 18 : 6, () => drawCards());

function drawCards() {
  const wanted = filteredCurves();
  const nodes = firstCards(wanted).map(({ run, key, curve }) => {
    if (!cards.get(run).has(key)) cards.get(run).set(key, newCard(run, key));
    return cards.get(run).get(key)(curve);
  });
  const grid = find("#cards");
  const isSame = nodes.length === grid.children.length && nodes.every((node, index) => node === grid.children[index]);
  if (!isSame) grid.replaceChildren(...nodes);
  find("#card-count").textContent = `${count(wanted.length)} ${wanted.length === 1 ? "curve" : "curves"}`;
}
