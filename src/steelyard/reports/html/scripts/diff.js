// A unified diff in colour. Where one line replaces another, the words that changed are marked.

const FILE_HEADER = /^(--- |\+\+\+ )(a\/|b\/|\/dev\/null)/;
const LINE_KINDS = { "+": "added", "-": "removed", " ": "kept", "@": "hunk" };

function kindOfLine(line) {
  if (FILE_HEADER.test(line)) return "name";
  return LINE_KINDS[line[0]] ?? "hunk";
}

function sharedWords(words, others) {
  const first = words.findIndex((word, place) => word !== others[place]);
  return first < 0 ? words.length : first;
}

function withChangeMarked(text, otherVersion) {
  const words = text.split(/(\s+)/);
  const others = otherVersion.split(/(\s+)/);
  const start = sharedWords(words, others);
  const end = words.length - sharedWords(words.slice(start).reverse(), others.slice(start).reverse());
  const changed = words.slice(start, end).join("");
  if (changed === text) return text;
  return [words.slice(0, start).join(""), changed && make("mark", "", changed), words.slice(end).join("")];
}

function diffLines(content) {
  const lines = content.trimEnd().split("\n");
  const kinds = lines.map(kindOfLine);
  const isReplaced = (place) =>
    kinds[place] === "removed" &&
    kinds[place + 1] === "added" &&
    kinds[place - 1] !== "removed" &&
    kinds[place + 2] !== "added";

  return lines.map((line, place) => {
    const kind = kinds[place];
    if (kind === "name" || kind === "hunk") return make("span", kind, line);
    let text = line.slice(1);
    if (isReplaced(place)) text = withChangeMarked(text, lines[place + 1].slice(1));
    else if (isReplaced(place - 1)) text = withChangeMarked(text, lines[place - 1].slice(1));
    return make("span", kind, make("i", "", line[0]), make("bdi", "", text));
  });
}

function colourDiffs() {
  for (const diff of document.querySelectorAll(".diff")) {
    diff.replaceChildren(...diffLines(diff.textContent));
  }
}
