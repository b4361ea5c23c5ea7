// A text of a trial, folded if it is long.

const FOLDED_FROM = 1500;
const SHOWN_AT_EACH_END = 500;

// A long text shows its start and its end, where a reply has its answer.
function textBlock(text, foldedFrom = FOLDED_FROM) {
  const content = contentOf(text);
  const characters = [...content];
  if (characters.length <= foldedFrom) return make("pre", "", content);

  const start = characters.slice(0, SHOWN_AT_EACH_END).join("");
  const end = characters.slice(-SHOWN_AT_EACH_END).join("");
  const length = typeof text === "string" ? characters.length : text.length;
  const button = make("button", { type: "button" }, `Show the middle (${number(length)} characters in all)`);
  const block = make("pre", { tabIndex: -1 }, start, button, end);
  button.onclick = () => {
    block.replaceChildren(content);
    block.focus({ preventScroll: true });
  };
  return block;
}
