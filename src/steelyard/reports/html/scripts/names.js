// Finding the names of cases, targets and categories in the report's sentences.

const WORD_START = /(?<![\p{L}\p{N}_/-])\S/gu;
const WORD_END = /(?<=\S)(?![\p{L}\p{N}_/-]|\.[\p{L}\p{N}])/gu;

// A function that gives the `{ start, end }` of each of these names in a text: as whole words, and the longest first.
function nameFinder(names) {
  const known = new Set(names);
  const longest = names.reduce((most, name) => Math.max(most, name.length), 0);
  return (text) => {
    const ends = [...text.matchAll(WORD_END)].map((match) => match.index);
    const found = [];
    for (const { index: start } of text.matchAll(WORD_START)) {
      if (start < found.at(-1)?.end) continue;
      const end = ends.findLast((end) => end > start && end - start <= longest && known.has(text.slice(start, end)));
      if (end) found.push({ start, end });
    }
    return found;
  };
}

// A text in pieces, of which `wrap` has made those at the given places into elements.
function withWrapped(text, places, wrap) {
  const pieces = [];
  let done = 0;
  for (const { start, end } of places) {
    if (start < done) continue;
    pieces.push(text.slice(done, start), wrap(text.slice(start, end)));
    done = end;
  }
  return [...pieces, text.slice(done)];
}
