// Links for the names of cases in the report's sentences and tables.
// A name such as `fix-total` or `q17` counts wherever it stands. One such as `1` or `cost` could be a figure or a word
// of the sentence itself, and counts only as an item of a list.

const COULD_BE_PROSE = /^[A-Za-z ]+$|^\P{L}+$/u;
const BEFORE_ITEM = /(?:[:,]| in| of) $/;
const AFTER_ITEM = /^(?:, | \(|\)|;|\.$| #\d| and [\d,]+ more| has a result| would settle|$)/;
const LONGEST_UNBROKEN_NAME = 16;
const findCases = nameFinder([...casesByName.keys()]);

function caseLink(name, target) {
  const className = name.length <= LONGEST_UNBROKEN_NAME ? "short" : "";
  return make("a", { href: hashOf({ case: name, target }), className }, name);
}

function withLinks(sentence, target) {
  const namesCase = ({ start, end }) => {
    const name = sentence.slice(start, end);
    if (!COULD_BE_PROSE.test(name) && !targets.includes(name) && !categories.has(name)) return true;
    return BEFORE_ITEM.test(sentence.slice(0, start)) && AFTER_ITEM.test(sentence.slice(end));
  };
  return withWrapped(sentence, findCases(sentence).filter(namesCase), (name) => caseLink(name, target));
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
