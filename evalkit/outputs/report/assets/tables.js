// The class table, and sorting for it and for the panels' tables.

/** Sort names in their natural order and numbers by value. Whatever is undefined comes last, either way. */
const collator = new Intl.Collator("en", { numeric: true });
function sortedBy(items, valueOf, direction) {
  const sign = direction === "ascending" ? 1 : -1;
  const order = (one, other) => (typeof one === "string" ? collator.compare(one, other) : one - other);
  return items
    .map((item) => [valueOf(item), item])
    .sort(([one], [other]) => (one == null || other == null ? (one == null) - (other == null) : sign * order(one, other)))
    .map(([, item]) => item);
}

const bestPoint = (curve) => (curve.maxF1 > 0 ? pointOf(curve, curve.best) : {});
const allCurves = runs.flatMap((run) => [...run.curves.values()].flat());
const columns = [
  { title: "Class", name: true, value: (row) => row.key, cell: (row) => keyButton(row.key) },
  runs.length > 1 && { title: "Run", name: true, value: (row) => row.run.name, cell: (row) => runLabel(row.run) },
  { title: "Max F1", value: (row) => row.curve.maxF1, meter: true },
  { title: "AP", value: (row) => row.curve.ap },
  { title: "Step-wise AP", value: (row) => row.curve.apStepwise },
  { title: "Positives", value: (row) => row.curve.positives, text: count },
  { title: "Best threshold", value: (row) => bestPoint(row.curve).threshold, text: (at) => +at.toPrecision(4) },
  { title: "Precision", about: "At the best threshold", value: (row) => bestPoint(row.curve).precision },
  { title: "Recall", about: "At the best threshold", value: (row) => bestPoint(row.curve).recall },
  allCurves.some((curve) => curve.shippedF1 !== undefined) && {
    title: "F1 as shipped",
    about: "At the confidence recommended for all classes together",
    value: (row) => row.curve.shippedF1,
  },
  steps.length > 1 && { title: "Step", value: (row) => row.curve.step, text: String },
].filter(Boolean);

function keyButton(key) {
  return Object.assign(element("button", "", labels.get(key)), { title: labels.get(key), onclick: () => choose(key, true) });
}

function cellOf(column, row) {
  if (column.name) return element("td", "name", column.cell(row));
  const value = column.value(row);
  const text = value == null ? "–" : (column.text ?? figure)(value);
  return element("td", "", column.meter ? withShare(element("span", "meter", text), value ?? 0) : text);
}

/** Keep the runs of a class together, ranked by the weakest of them. */
function weakestFirst(rows) {
  const ranks = new Map();
  for (const { key, curve } of rows) {
    const rank = (curve.maxF1 ?? 2) + (curve.positives < enoughTargets ? 2 : 0);
    ranks.set(key, Math.min(rank, ranks.get(key) ?? Infinity));
  }
  return sortedBy(rows, (row) => ranks.get(row.key), "ascending");
}

const classTable = find("#class-table");
classTable.tHead.insertRow().append(
  ...columns.map(({ title, name, about = "" }) =>
    element("th", name && "name", Object.assign(element("button", "", title), { title: about })),
  ),
);
const firstRows = pager(find("#more-rows"), 24, () => drawClassTable());

function drawClassTable() {
  const rows = filteredCurves().filter(({ curve }) => curve && !curve.isPooled);
  const head = classTable.querySelector("[aria-sort]");
  const sorted = head ? sortedBy(rows, columns[head.cellIndex].value, head.getAttribute("aria-sort")) : weakestFirst(rows);
  classTable.tBodies[0].replaceChildren(
    ...firstRows(sorted).map((row) => {
      const cells = columns.map((column) => cellOf(column, row));
      return coloured(element("tr", row.curve.positives < enoughTargets && "rare", ...cells), row.run);
    }),
  );
}

let tableTimer;

/** Let the slider come to rest before a long table is laid out again. */
function drawClassTableSoon() {
  clearTimeout(tableTimer);
  if (classTable.rows.length > 60) tableTimer = setTimeout(drawClassTable, 150);
  else drawClassTable();
}

function sortByHead(head) {
  const table = head.closest("table");
  const direction = head.getAttribute("aria-sort") === "ascending" ? "descending" : "ascending";
  table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  head.setAttribute("aria-sort", direction);
  if (table === classTable) return drawClassTable();
  const valueOf = (row) => {
    const text = row.cells[head.cellIndex]?.textContent ?? "";
    const number = parseFloat(text.replaceAll(",", ""));
    return head.classList.contains("name") ? text : Number.isNaN(number) ? null : number;
  };
  table.tBodies[0].append(...sortedBy([...table.tBodies[0].rows], valueOf, direction));
}
