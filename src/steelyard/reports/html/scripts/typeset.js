// Sets the words of users and models where they stand inside the report's own sentences and tables.
// Each right-to-left phrase gets its own direction, and a long name wraps at its separators.

const RTL = String.raw`[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\p{sc=Adlam}]`;
const HAS_RTL = new RegExp(RTL, "u");
const STARTS_RTL = new RegExp(String.raw`^\P{L}*${RTL}`, "u");
// A quote mark inside a word, as in a Hebrew abbreviation, ends no quotation.
const QUOTATION = /(?<![\p{L}\p{N}])(["'])(?:\\.|[^\\])*?(?:\1(?![\p{L}\p{N}])|$)/gu;
const RTL_STRETCH = new RegExp(String.raw`${RTL}(?:[^;()\n]*${RTL})?\p{M}*`, "gu");
const LONG_WORD = /\S{14,}/g;
const SEPARATOR = /(?<=[\p{L}\p{N}][/_])(?=\p{L})|(?<=\S)(?=@)/u;
const LEFT_ALONE = ".message, .diff, .evidence, .reply, option, svg, noscript";
const ZERO_WIDTH_SPACE = "\u200b";

const allNames = [...targets, ...index.headings, ...categories, ...casesByName.keys()];
const findRtlNames = nameFinder(allNames.filter((name) => HAS_RTL.test(name)));

function placesOf(pattern, text) {
  return [...text.matchAll(pattern)].map((match) => ({ start: match.index, end: match.index + match[0].length }));
}

// Quotations and names have known ends. Any other phrase runs from its first right-to-left letter to its last.
function withDirections(text) {
  const isolated = (phrase) => make("bdi", "", phrase);
  const quotations = placesOf(QUOTATION, text).filter(({ start, end }) => HAS_RTL.test(text.slice(start, end)));
  const places = [...quotations, ...findRtlNames(text)].sort((one, other) => one.start - other.start);
  return withWrapped(text, places, isolated).flatMap((piece) =>
    piece instanceof Node ? piece : withWrapped(piece, placesOf(RTL_STRETCH, piece), isolated),
  );
}

// Whether a line has such a phrase inside it. One that begins right to left is wholly a user's or a model's,
// unless it begins with a name.
function isMixed(text) {
  if (!HAS_RTL.test(text)) return false;
  if (!STARTS_RTL.test(text)) return true;
  const [name] = findRtlNames(text);
  return Boolean(name) && name.start <= text.search(HAS_RTL) && text.slice(name.end).trim() !== "";
}

function withBreaks(text) {
  const parts = (word) => word.split(SEPARATOR).map((part, place) => [place && make("wbr"), part]);
  return withWrapped(text, placesOf(LONG_WORD, text), (word) => make("span", "typeset word", parts(word)));
}

function typeset(element) {
  for (const node of textNodes(element)) {
    const parent = node.parentElement;
    if (parent.closest(LEFT_ALONE)) continue;
    const replaceWith = (pieces) => node.replaceWith(make("span", "typeset", pieces));
    const lines = node.data.split(/(?<=\n)/);
    if (lines.some(isMixed)) replaceWith(lines.map((line) => (isMixed(line) ? withDirections(line) : line)));
    else if (!parent.closest("pre") && node.data.match(LONG_WORD)) replaceWith(withBreaks(node.data));
  }
  // A label that the style sheet draws can hold no element.
  for (const { dataset } of element.querySelectorAll("[data-label]")) {
    dataset.label = dataset.label.replace(LONG_WORD, (word) => word.split(SEPARATOR).join(ZERO_WIDTH_SPACE));
  }
}
