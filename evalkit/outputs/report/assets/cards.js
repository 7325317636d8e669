// A card for each run and key.

const apText = (curve) => (curve.positives > 0 ? `AP ${figure(curve.ap)}` : "no positives");
const cards = new Map(runs.map((run) => [run, new Map()]));

function newCard(run, key) {
  const title = Object.assign(element("button", "key", labels.get(key)), { title: labels.get(key) });
  const [label, ap, svg] = [runLabel(run), element("span", "ap"), newCanvas()];
  const caption = element("span", "");
  const axis = element("p", "axis", element("span", "", "0"), caption, element("span", "", "1"));
  const node = coloured(element("article", "card", title, element("p", "", label, ap), svg, axis), run);
  const [area, line, best, cursor] = ["area", "line", "dots", "cursor"].map((name) => newPath(name));
  svg.append(newPath("grid", "M0 0H100V100H0ZM50 0V100M0 50H100"), area, line, best, cursor);
  let [shown, outline] = [null, []];

  followPointer(svg, cursor, () => outline, ({ point }, event) => shown && describePoint(run, key, shown, point, event));
  node.addEventListener("click", (event) => choose(key, !svg.contains(event.target)));

  lazyView(node, () => {
    outline = outlineOf(shown);
    const path = pathThrough(outline);
    line.setAttribute("d", path);
    area.setAttribute("d", path && `${path}V100H${100 * outline[0].x}Z`);
    best.setAttribute("d", dotsAt(outline[shown?.best]));
  });

  function draw(curve) {
    node.classList.toggle("chosen", hasCharts && key === state.key);
    caption.textContent = `recall${curve ? stepNote(curve) : ""}`;
    ap.textContent = curve ? apText(curve) : "not logged yet";
    if (curve !== shown) views.get(node).isStale = true;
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
