// Links for the names of cases in the report's sentences and tables.
// A name counts only where it stands as an item of a list, so a case named "1" makes no link of every 1.

const BEFORE_NAME = /[:,] | (?:in|of) /g;
const AFTER_NAME = /, | \(|\)|;|\.$| #\d| and [\d,]+ more| has a result| would settle|$/g;
const LONGEST_UNBROKEN_NAME = 16;

function caseLink(name, target) {
  const className = name.length <= LONGEST_UNBROKEN_NAME ? "short" : "";
  return make("a", { href: hashOf({ case: name, target }), className }, name);
}

// The longest name of a case that a text starts with.
function leadingName(text) {
  const candidates = [...text.matchAll(AFTER_NAME)].map((match) => text.slice(0, match.index));
  return candidates.findLast((name) => casesByName.has(name));
}

function withLinks(sentence, target) {
  const pieces = [];
  let done = 0;
  for (const match of sentence.matchAll(BEFORE_NAME)) {
    const start = match.index + match[0].length;
    const name = start >= done && leadingName(sentence.slice(start));
    if (!name) continue;
    pieces.push(sentence.slice(done, start), caseLink(name, target));
    done = start + name.length;
  }
  return [...pieces, sentence.slice(done)];
}

function textNodes(element) {
  return [...element.childNodes].flatMap((node) => (node instanceof Text ? [node] : textNodes(node)));
}

function linkCaseNames() {
  for (const prose of document.querySelectorAll(".prose")) {
    // Among two targets, a link need not say which is meant.
    const target = targets.length > 2 ? prose.dataset.target : "";
    for (const node of textNodes(prose)) node.replaceWith(...withLinks(node.data, target));
  }
  for (const cell of document.querySelectorAll(".names-case")) {
    if (casesByName.has(cell.textContent)) cell.replaceChildren(caseLink(cell.textContent));
  }
}
