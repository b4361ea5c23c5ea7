// A trial's requests, from request_view.py: the tokens of each, and a bar of its bytes.

const PART_COLOURS = {
  messages: "s0",
  prompts: "s0",
  tools: "s1",
  replies: "s2",
  system: "s3",
  "tool results": "s4",
};
const REQUEST_HEADINGS = ["", "tokens in", "cached", "out", "bytes"];

const colourOfPart = (name) => PART_COLOURS[name] ?? "s5";

function bytesBar(parts, largest) {
  const pieces = Object.entries(parts).map(([name, bytes]) => {
    const piece = make("i", { className: colourOfPart(name), title: `${name}: ${number(bytes)} bytes` });
    piece.style.width = `${(100 * bytes) / largest}%`;
    return piece;
  });
  if (!pieces.length) return null;
  const ariaLabel = pieces.map((piece) => piece.title).join(", ");
  return make("span", { className: "bytes", role: "img", ariaLabel }, pieces);
}

function requestRows(request, place, largest) {
  const figure = (value) => (value === undefined ? make("td", "faint", "?") : make("td", "", number(value)));
  const figures = [request.inputTokens, request.cachedTokens, request.outputTokens, request.bytes];
  const bar = make("td", "", bytesBar(request.parts ?? {}, largest));
  const row = make("tr", "request", make("th", { scope: "row" }, `${place + 1}`), figures.map(figure), bar);
  if (!request.prefixBreak) return row;
  const warning = make("p", "warning", `The cached prefix breaks here: ${request.prefixBreak}`);
  return [row, make("tr", "", make("td", { colSpan: REQUEST_HEADINGS.length + 1 }, warning))];
}

function partsKey(requests) {
  const totals = new Map();
  for (const [name, bytes] of requests.flatMap((request) => Object.entries(request.parts ?? {}))) {
    totals.set(name, (totals.get(name) ?? 0) + bytes);
  }
  if (!totals.size) return null;
  const entry = ([name, bytes]) =>
    make("span", colourOfPart(name), make("i", "swatch"), `${name} ${number(bytes)}`);
  return make("p", "key", "Bytes in all:", [...totals].map(entry));
}

// `largest` is the size of the largest request in either pane, so that their bars can be compared.
function requestTable(requests, largest) {
  const headings = REQUEST_HEADINGS.map((text) => (text ? make("th", { scope: "col" }, text) : make("td", "")));
  const head = make("thead", "", make("tr", "", headings, make("td", "")));
  const rows = requests.map((request, place) => requestRows(request, place, largest));
  const isEstimated = requests.some((request) => request.isEstimated);
  return [
    make("table", "requests", head, make("tbody", "", rows)),
    partsKey(requests),
    isEstimated && make("p", "key", "Sizes are measured. The split is approximate, from the transcript."),
  ];
}
