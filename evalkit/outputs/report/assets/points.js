// The points of a curve, and the tooltip that describes one.

function pointOf(curve, index) {
  const [tp, fp] = [curve.tp[index], curve.fp[index]];
  return {
    threshold: grids[curve.grid][index],
    precision: tp + fp > 0 ? tp / (tp + fp) : 1,
    recall: tp / curve.positives,
    f1: (2 * tp) / (tp + fp + curve.positives),
    tp,
    fp,
    tn: curve.negatives === null ? null : curve.negatives - fp,
    fn: curve.positives - tp,
  };
}

const pointsOf = (curve) => (curve?.positives > 0 ? curve.tp.map((_, index) => pointOf(curve, index)) : []);

/** Give the line whose area is the AP: the points with a positive prediction, then level to recall 0. */
function outlineOf(curve) {
  const points = pointsOf(curve).filter((point) => point.tp + point.fp > 0);
  const outline = points.map((point) => ({ x: point.recall, y: point.precision, point }));
  return points.length ? [...outline, { ...outline.at(-1), x: 0 }] : [];
}

const tooltip = find("#tooltip");

function describePoint(run, key, curve, point, event) {
  const facts = {
    Threshold: String(Number(point.threshold.toPrecision(6))),
    Precision: figure(point.precision),
    Recall: figure(point.recall),
    F1: figure(point.f1),
    "True positives": count(point.tp),
    "False positives": count(point.fp),
    "True negatives": point.tn === null ? "undefined" : count(point.tn),
    "False negatives": count(point.fn),
  };
  showTooltip(run, labels.get(key) + (curve.step === null ? "" : ` · step ${curve.step}`), facts, event);
}

function showTooltip(run, place, facts, { clientX: x, clientY: y }) {
  const rows = Object.entries(facts).flatMap(([name, text]) => [element("dt", "", name), element("dd", "", text)]);
  tooltip.replaceChildren(runLabel(run, "strong"), element("p", "muted", place), element("dl", "", ...rows));
  tooltip.hidden = false;
  const beside = (at, size, room) => Math.max(4, at + 16 + size < room ? at + 16 : at - 16 - size);
  const left = beside(x, tooltip.offsetWidth, document.documentElement.clientWidth);
  tooltip.style.translate = `${left}px ${beside(y, tooltip.offsetHeight, innerHeight)}px`;
}

function hideTooltip() {
  tooltip.hidden = true;
}
