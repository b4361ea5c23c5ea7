// The numbers in a ranking's chart. Each takes the nearest place that is free of points and of other numbers.

const MARK_SPACING = 16;
const MOST_RINGS = 12;

// The offsets from a point on one ring around it. Those to its sides come first, as its interval runs up and down.
function ringOffsets(ring) {
  const places = 8 * ring;
  const angles = Array.from({ length: places }, (_, place) => (2 * Math.PI * place) / places);
  const radius = ring * MARK_SPACING;
  const offsets = angles.map((angle) => ({ x: radius * Math.cos(angle), y: radius * Math.sin(angle) }));
  return offsets.sort((one, other) => Math.abs(one.y) - Math.abs(other.y));
}

function placeMarks(chart) {
  const { width, height } = chart.getBoundingClientRect();
  const marks = [...chart.querySelectorAll(".mark")].reverse(); // the best is drawn last
  const share = (mark, name) => parseFloat(mark.getAttribute(name)) / 100;
  const points = marks.map((mark) => ({ x: width * share(mark, "x"), y: height * share(mark, "y") }));
  const taken = [...points];
  const nearestFirst = Array.from({ length: MOST_RINGS }, (_, ring) => ringOffsets(ring + 1)).flat();
  for (const [place, mark] of marks.entries()) {
    const at = (offset) => ({ x: points[place].x + offset.x, y: points[place].y + offset.y });
    const isInside = ({ x, y }) => x >= 0 && x <= width + MARK_SPACING && y >= 0 && y <= height;
    const isFree = ({ x, y }) => taken.every((other) => Math.hypot(other.x - x, other.y - y) > MARK_SPACING - 1);
    const offsets = nearestFirst.filter((offset) => isInside(at(offset)));
    const offset = offsets.find((offset) => isFree(at(offset))) ?? offsets[0];
    if (!offset) continue;
    taken.push(at(offset));
    moveMark(mark, offset);
  }
}

function moveMark(mark, { x, y }) {
  const [line, text] = mark.children;
  const upToText = 1 - MARK_SPACING / 2 / Math.hypot(x, y);
  line.setAttribute("x2", x * upToText);
  line.setAttribute("y2", y * upToText);
  text.setAttribute("x", x);
  text.setAttribute("y", y);
}

function setUpMarks() {
  const chart = document.querySelector("#frontier .chart");
  if (chart) new ResizeObserver(() => placeMarks(chart)).observe(chart.parentElement);
}
