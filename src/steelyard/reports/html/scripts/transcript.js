// A trial's messages, from transcript_view.py.

const RASTER_IMAGE = /^data:image\/(png|jpeg|gif|webp);base64,/;

// A browser is only ever given the bytes of a raster image, which the page holds itself.
function picture(hash) {
  const figure = make("p", "faint");
  storedImage(hash).then((src) => {
    if (RASTER_IMAGE.test(src)) figure.append(make("img", { src, alt: "An image of the prompt" }));
    else figure.append(src);
  });
  return figure;
}

function toolCall({ name, values }) {
  const argument = ([key, value]) => make("div", "argument", make("span", "faint", key), textBlock(value));
  return make("div", "call", make("b", "", name), values.map(argument));
}

function messageBlock({ role, heading, parts, reasoning, calls = [], failed, skills = [] }) {
  const foldedFrom = role === "assistant" ? 2 * FOLDED_FROM : FOLDED_FROM;
  const drawPart = (part) => (part.image ? picture(part.image) : textBlock(part, foldedFrom));
  const content = [...parts.filter(Boolean).map(drawPart), ...calls.map(toolCall)];
  const loaded = skills.map((skill) => make("span", "badge skill", `loaded ${skill}`));
  return make(
    "div",
    `message ${role} ${failed ? "failed" : ""}`,
    make("h4", "", heading, loaded),
    reasoning && folded("Reasoning", textBlock(reasoning)),
    content.length ? content : make("p", "faint", "(empty)"),
  );
}

// A line marks the first reply that the two trials of a pair did not share.
function transcript(messages, overlap) {
  if (!messages.length) return make("p", "faint", "No transcript was kept.");
  const forkedAt = overlap?.differs && overlap.replayed > 0 ? overlap.replayed + 1 : null;
  return messages.map((message) => [
    message.request === forkedAt && make("p", "fork", `Forked at request ${forkedAt}`),
    messageBlock(message),
  ]);
}
