// The grid of cases by target. It draws its rows as they are asked for.

const BADGES = { broke: "fail", worse: "fail", better: "pass", flaky: "" };
const ROWS_AT_FIRST = 50;
const MORE_ROWS = 200;
const MOST_PIPS = 12;
const MOST_WIDE_COLUMNS = 6;
// It rounds as Python does, so that a rate reads the same here as in the tables.
const ONE_DECIMAL = new Intl.NumberFormat("en", {
  minimumFractionDigits: 1,
  maximumFractionDigits: 1,
  roundingMode: "halfEven",
});
const grid = byId("grid");
const gridBody = grid.tBodies[0];
let listedCases = [];

function tally(marks) {
  const count = (outcome) => marks.filter((mark) => mark.outcome === outcome).length;
  const errors = count("error");
  return { passed: count("pass"), scored: marks.length - errors, errors };
}

function tallyText({ passed, scored, errors }) {
  const parts = [scored && `${number(passed)}/${number(scored)}`, errors && plural(errors, "error")];
  return parts.filter(Boolean).join(", ") || "not run";
}

// Only all and none are shown as 100.0% and 0.0%.
function passRateText({ passed, scored }) {
  if (!scored) return "";
  let percent = 100 * (passed / scored);
  if (0 < passed && passed < scored) percent = Math.min(Math.max(percent, 0.1), 99.9);
  return `${ONE_DECIMAL.format(percent)}% `;
}

function pip({ repeat, outcome, skillUsed }) {
  const title = `Repeat ${repeat}: ${outcome}${skillUsed ? ", used a skill" : ""}`;
  const element = make("i", { className: `pip ${outcome} ${skillUsed ? "skilled" : ""}`, title });
  element.dataset.repeat = repeat;
  return element;
}

function gridCell(entry, column) {
  const marks = entry.cells[column];
  const counts = tally(marks);
  const drawn =
    marks.length > MOST_PIPS
      ? make("meter", { value: counts.passed, max: counts.scored, ariaHidden: true })
      : marks.map(pip);
  const onclick = (event) => {
    location.hash = hashOf({ case: entry.name, target: targets[column], repeat: event.target.dataset.repeat });
  };
  const content = make("span", "cell", drawn, make("span", "faint", tallyText(counts)));
  const cell = make("td", { onclick, title: `${targets[column]}: ${tallyText(counts)}` }, content);
  cell.dataset.label = index.headings[column];
  return cell;
}

function gridRow(entry) {
  const hasBroken = entry.tags.includes("broke");
  const tags = entry.tags.filter((tag) => tag in BADGES && !(hasBroken && tag === "worse"));
  const badges = tags.map((tag) => make("span", `badge ${BADGES[tag]}`, tag));
  const head = make("th", { scope: "row" }, caseLink(entry.name), badges, make("span", "faint", entry.category));
  const cells = targets.map((_, column) => gridCell(entry, column));
  return make("tr", "", head, cells);
}

// Each target's passes, among the cases that are listed.
function gridHeader() {
  const heading = (name, column) => {
    const counts = tally(listedCases.flatMap((entry) => entry.cells[column]));
    const figures = make("span", "tally", passRateText(counts), make("span", "faint", tallyText(counts)));
    return make("th", { scope: "col" }, make("div", "", make("bdi", "", name), listedCases.length && figures));
  };
  const corner = make("th", { scope: "col" }, plural(listedCases.length, "case"));
  return make("tr", "", corner, index.headings.map(heading));
}

function drawRows(count) {
  for (const entry of listedCases.slice(gridBody.rows.length, count)) {
    const row = gridRow(entry);
    typeset(row);
    gridBody.append(row);
  }
  const shown = `${number(gridBody.rows.length)} of ${number(listedCases.length)} shown`;
  byId("shown").textContent = listedCases.length ? shown : "No case matches.";
  byId("more").hidden = gridBody.rows.length === listedCases.length;
}

function listCases(entries) {
  listedCases = entries;
  grid.tHead.replaceChildren(gridHeader());
  typeset(grid.tHead);
  gridBody.replaceChildren();
  drawRows(ROWS_AT_FIRST);
}

function focusRow(place) {
  if (place >= gridBody.rows.length) drawRows(place + ROWS_AT_FIRST);
  gridBody.rows[place]?.querySelector("a").focus();
}

function setUpGrid() {
  grid.classList.toggle("stacks", targets.length > 2);
  grid.classList.toggle("narrow", targets.length > MOST_WIDE_COLUMNS);
  byId("skill-key").hidden = !cases.some((entry) => entry.cells.flat().some((mark) => mark.skillUsed));
  byId("more").onclick = () => drawRows(gridBody.rows.length + MORE_ROWS);
}
