// The run's data, from data.py. The index is read at once, and a block of trials when one of them is needed.

const index = JSON.parse(byId("index").textContent);
const targets = index.targets;
const cases = index.cases.map(readCase);
const casesByName = new Map(cases.map((entry) => [entry.name, entry]));
const categories = new Set(cases.map((entry) => entry.category));

// The blocks follow this script, so that a large page can be used while they load.
const blocksLoaded = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));
const unpackedBlocks = new Map();
let searchTexts = null;

// A case has a cell for each target, and a cell has a mark for each trial.
function readCase([name, category, marks, tags]) {
  const cells = targets.map(() => []);
  for (const [column, repeat, outcome, block, place, skillUsed] of marks) {
    cells[column].push({ repeat, outcome, block, place, skillUsed });
  }
  return { name, category, tags, cells };
}

async function unpack(block) {
  await blocksLoaded;
  const text = atob(byId(`block-${block}`).textContent);
  const bytes = new Uint8Array(text.length);
  for (let place = 0; place < text.length; place++) bytes[place] = text.charCodeAt(place);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

// A text is a string, or from long_text.py the `text` that is left of one, with its whole `length`.
const contentOf = (text) => text.text ?? text;

// The trial behind a mark.
async function stored({ block, place }) {
  if (!unpackedBlocks.has(block)) unpackedBlocks.set(block, unpack(block));
  return (await unpackedBlocks.get(block))[place];
}

// An image as a data: URL, or a note on why the page lacks it.
async function storedImage(hash) {
  if (!Object.hasOwn(index.images, hash)) return "[an image that this run does not hold]";
  const [block, place] = index.images[hash];
  return stored({ block, place });
}

// By case, the texts that a search looks through, in lower case.
function textsForSearch() {
  searchTexts ??= readTexts();
  return searchTexts;
}

// It keeps no block, so that a large run fits in memory.
async function readTexts() {
  const texts = new Map(cases.map((entry) => [entry, [`${entry.name}\n${entry.category}`.toLowerCase()]]));
  const owners = cases.flatMap((entry) => entry.cells.flat().map((mark) => ({ entry, mark })));
  for (const [block, inBlock] of Map.groupBy(owners, ({ mark }) => mark.block)) {
    const trials = await unpack(block);
    for (const { entry, mark } of inBlock) {
      texts.get(entry).push(textsOfTrial(trials[mark.place]).join("\n"));
    }
  }
  return texts;
}

function textsOfTrial(trial) {
  const ofCall = (call) => [call.name, call.values];
  const ofMessage = (message) => [message.parts, message.reasoning, message.calls?.map(ofCall)];
  const reasons = trial.scores.map((score) => score.reason);
  const parts = [trial.warnings, trial.diff, reasons, trial.messages.map(ofMessage)].flat(Infinity);
  return parts.filter((part) => part && !part.image).map((part) => contentOf(part).toLowerCase());
}
