// The dialog of one case: two trials side by side. It always shows what the page's address names.

const STOPS = { truncated: "cut off by the token limit", limit: "hit a limit", refused: "refused" };
const dialog = byId("case");
const caseBody = byId("case-body");
let openedCase = null;
let latestDrawing = 0;

function selector(id, ariaLabel, options, chosen, addressWith) {
  if (options.length < 2) return null;
  const onchange = async (event) => {
    replaceAddress({ ...currentAddress(), ...addressWith(event.target.value) });
    await drawCase(openedCase);
    (byId(id) ?? caseBody).focus();
  };
  const option = ([value, label]) => make("option", { value, selected: value === chosen }, label);
  return make("select", { id, ariaLabel, onchange }, options.map(option));
}

function targetSelector(pane, panes) {
  if (targets.length < 3) return make("b", "", targets[pane.column]);
  const both = { beside: targets[panes[0].column], target: targets[panes.at(-1).column] };
  const key = pane === panes.at(-1) ? "target" : "beside";
  const options = targets.map((name) => [name, name]);
  return selector(`choose-${key}`, "Target", options, targets[pane.column], (name) => ({ ...both, [key]: name }));
}

function repeatSelector(entry, pane, panes) {
  const right = panes.at(-1);
  const hasOwnRepeat = pane !== right && pane.column === right.column;
  const addressWith = (repeat) => (hasOwnRepeat ? { besideRepeat: repeat } : { repeat });
  const options = entry.cells[pane.column].map(({ repeat, outcome }) => [repeat, `Repeat ${repeat}: ${outcome}`]);
  if (!pane.mark) options.push([pane.repeat, `Repeat ${pane.repeat}: not run`]);
  return selector(`choose-repeat-${panes.indexOf(pane)}`, "Repeat", options, pane.repeat, addressWith);
}

function paneHeader(entry, pane, panes) {
  const outcome = [pane.mark?.outcome ?? "not run", STOPS[pane.trial?.stop]].filter(Boolean).join(": ");
  return make(
    "header",
    "",
    targetSelector(pane, panes),
    make("span", `badge ${pane.mark?.outcome ?? ""}`, outcome),
    make("span", "faint model", pane.trial?.model),
    repeatSelector(entry, pane, panes),
  );
}

// How far the two trials shared their replies. Only the one that went second knows.
function overlapOf([left, right]) {
  if (!left.trial || !right?.trial || left.repeat !== right.repeat) return undefined;
  return right.trial.overlaps[left.column] ?? left.trial.overlaps[right.column];
}

function forkSentence({ replayed, differs }) {
  if (!differs) return "This pair never forked: both sides sent the same requests, and got the same replies.";
  const forked = `This pair forked at request ${replayed + 1} (${differs}).`;
  return replayed ? `${forked} Before that, both sides got the same replies.` : forked;
}

// Resolves to false if another drawing has begun since.
async function drawCase(entry) {
  const drawing = ++latestDrawing;
  const panes = choosePanes(entry, currentAddress());
  for (const pane of panes) {
    pane.mark = markAt(entry.cells[pane.column], pane.repeat);
    pane.trial = pane.mark && (await stored(pane.mark));
  }
  if (drawing !== latestDrawing) return false;

  const overlap = overlapOf(panes);
  const requests = panes.flatMap((pane) => pane.trial?.requests ?? []);
  const largestRequest = Math.max(1, ...requests.map((request) => request.bytes ?? 0));
  const drawPane = (pane) => {
    const sections = pane.trial && trialSections(pane.trial, overlap, largestRequest);
    return make("article", "pane", paneHeader(entry, pane, panes), sections);
  };
  byId("case-name").textContent = entry.name;
  caseBody.replaceChildren(make("div", "panes", panes.map(drawPane)));
  if (overlap) caseBody.prepend(make("p", "caveat", forkSentence(overlap)));
  typeset(dialog);
  return true;
}

async function openCase(entry) {
  openedCase = entry;
  if (!(await drawCase(entry))) return;
  byId("previous").disabled = !neighbour(-1);
  byId("next").disabled = !neighbour(1);
  if (!dialog.open) dialog.showModal();
  if (!dialog.contains(document.activeElement) || document.activeElement.disabled) caseBody.focus();
  caseBody.scrollTop = 0;
}

function closeCase() {
  latestDrawing++;
  dialog.close();
}

function neighbour(step) {
  return listedCases[listedCases.indexOf(openedCase) + step];
}

// The targets and repeats that the reader chose stay in the address.
function stepCase(step) {
  const entry = neighbour(step);
  if (!entry) return;
  replaceAddress({ ...currentAddress(), case: entry.name });
  openCase(entry);
}
