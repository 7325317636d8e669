// Line charts as SVG in a 100 × 100 box that CSS stretches. A line is `{corners: [{x, y}], colour, ...}`.

const spot = (x, y) => `${(100 * x).toFixed(2)} ${(100 - 100 * y).toFixed(2)}`;
const pathThrough = (corners) => (corners.length ? `M${corners.map(({ x, y }) => spot(x, y)).join("L")}` : "");
const dotsAt = (...corners) => corners.map((corner) => (corner ? `M${spot(corner.x, corner.y)}h0` : "")).join("");

function svgElement(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

const newCanvas = () => svgElement("svg", { class: "canvas", viewBox: "0 0 100 100", preserveAspectRatio: "none" });
const newPath = (name, d = "", style = "") => svgElement("path", { class: name, d, style });

function pointerOn(canvas, event) {
  const frame = canvas.getBoundingClientRect();
  return { x: (event.clientX - frame.left) / frame.width, y: (frame.bottom - event.clientY) / frame.height, frame };
}

/** Mark the corner that is nearest to the pointer, and have it described. */
function followPointer(canvas, cursor, cornersNow, describe) {
  function point(event) {
    const { x, y, frame } = pointerOn(canvas, event);
    const distance = (corner) => Math.hypot((corner.x - x) * frame.width, (corner.y - y) * frame.height);
    const corners = cornersNow();
    const nearest = corners.reduce((one, other) => (distance(other) < distance(one) ? other : one), corners[0]);
    cursor.setAttribute("d", dotsAt(nearest));
    if (nearest) describe(nearest, event);
  }
  canvas.addEventListener("pointermove", point);
  canvas.addEventListener("pointerup", point);
  canvas.addEventListener("pointerleave", (event) => {
    if (event.pointerType !== "mouse") return; // a finger leaves as soon as it has tapped
    cursor.removeAttribute("d");
    hideTooltip();
  });
}

function rangeOf(values) {
  if (!values.length) return [0, 1];
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const margin = (high - low) * 0.04 || 0.01;
  return [low - margin, high + margin];
}

function ticksOf([low, high], leastGap = 0) {
  const power = 10 ** Math.floor(Math.log10((high - low) / 6));
  const gap = Math.max(leastGap, power * [1, 2, 5, 10].find((factor) => (high - low) / (power * factor) <= 6));
  const first = Math.ceil(low / gap - 1e-9);
  const length = Math.floor(high / gap + 1e-9) - first + 1;
  return Array.from({ length }, (_, index) => Number(((first + index) * gap).toPrecision(12)));
}

/** Give a function that draws lines in `target`. With `unit`, both axes run from 0 to 1. A mouse can drag to zoom. */
function newChart(target, { x: xTitle, y: yTitle, unit = true, leastXGap }) {
  const [canvas, cursor, box] = [newCanvas(), newPath("cursor"), newPath("zoom")];
  const [xTicks, yTicks] = [element("div", "x-ticks"), element("div", "y-ticks")];
  const reset = Object.assign(element("button", "reset", "Reset zoom"), { hidden: true, onclick: () => zoomTo(null) });
  target.append(element("span", "y-title", yTitle), yTicks, canvas, xTicks, element("span", "x-title", xTitle), reset);
  let [lines, placed, ranges, zoom, dragStart] = [[], [], null, null, null];

  function draw() {
    const whole = (axis) => (unit ? [0, 1] : rangeOf(lines.flatMap((line) => line.corners.map((at) => at[axis]))));
    ranges = zoom ?? { x: whole("x"), y: whole("y") };
    const share = (axis, value) => (value - ranges[axis][0]) / (ranges[axis][1] - ranges[axis][0]);
    const [xs, ys] = [ticksOf(ranges.x, leastXGap), ticksOf(ranges.y)];
    for (const [holder, axis, ticks] of [[xTicks, "x", xs], [yTicks, "y", ys]]) {
      holder.replaceChildren(...ticks.map((tick) => withShare(element("span", "", tick), share(axis, tick))));
    }
    const grid = [...xs.map((x) => `M${spot(share("x", x), 0)}V0`), ...ys.map((y) => `M${spot(0, share("y", y))}H100`)];
    const drawn = lines.map((line) => {
      const corners = line.corners.map((source) => ({ x: share("x", source.x), y: share("y", source.y), line, source }));
      const style = `--run: ${line.colour}; stroke-dasharray: ${line.dashes ?? "none"}`;
      const dots = dotsAt(...(line.hasDots ? corners : [corners[line.marked]]));
      return { corners, paths: [newPath("line", pathThrough(corners), style), newPath("dots", dots, `--run: ${line.colour}`)] };
    });
    placed = drawn.flatMap(({ corners }) => corners).filter(({ x, y }) => Math.min(x, y) >= 0 && Math.max(x, y) <= 1);
    cursor.removeAttribute("d");
    canvas.replaceChildren(newPath("grid", grid.join("")), ...drawn.flatMap(({ paths }) => paths), cursor, box);
  }

  function zoomTo(wanted) {
    zoom = wanted;
    reset.hidden = !zoom;
    canvas.classList.toggle("zoomed", zoom !== null);
    draw();
  }

  canvas.addEventListener("pointerdown", (event) => {
    if (event.pointerType !== "mouse" || event.button) return;
    dragStart = pointerOn(canvas, event);
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!dragStart) return;
    const [from, to] = [dragStart, pointerOn(canvas, event)];
    box.setAttribute("d", `${pathThrough([from, { x: to.x, y: from.y }, to, { x: from.x, y: to.y }])}Z`);
  });
  canvas.addEventListener("pointerup", (event) => {
    const [from, to] = [dragStart, pointerOn(canvas, event)];
    dragStart = null;
    box.removeAttribute("d");
    if (!from || Math.min(Math.abs(to.x - from.x), Math.abs(to.y - from.y)) < 0.02) return;
    const dragged = (axis, [low, high]) =>
      [from[axis], to[axis]].sort((one, other) => one - other).map((share) => low + share * (high - low));
    zoomTo({ x: dragged("x", ranges.x), y: dragged("y", ranges.y) });
  });
  followPointer(canvas, cursor, () => placed, ({ line, source }, event) => line.describe(source, event));

  return (newLines) => {
    lines = newLines;
    draw();
  };
}
