// Which trials of a case are shown: those that the address names, or else the pair that shows most.

const markAt = (cell, repeat) => cell.find((mark) => mark.repeat === Number(repeat));

function firstLoss(before, after) {
  return after.find((mark) => mark.outcome === "fail" && markAt(before, mark.repeat)?.outcome === "pass");
}

function firstDifference(before, after) {
  return after.find((mark) => (markAt(before, mark.repeat) ?? mark).outcome !== mark.outcome);
}

function mostTellingColumn(entry, columns) {
  const where = (find) => columns.find((column) => find(entry.cells[index.baselines[column]], entry.cells[column]));
  return where(firstLoss) ?? where(firstDifference) ?? columns[0] ?? 0;
}

function mostTellingRepeat(entry, before, after) {
  const loss = entry.tags.includes("worse") ? firstLoss(before, after) : undefined;
  const unpassed = after.find((mark) => mark.outcome !== "pass");
  const mark = loss ?? firstDifference(before, after) ?? unpassed ?? after[0] ?? before[0];
  return mark?.repeat ?? 1;
}

// The columns on the left and on the right.
function chooseColumns(entry, address) {
  const named = targets.indexOf(address.target);
  const beside = targets.indexOf(address.beside);
  if (named >= 0 && beside >= 0) return [beside, named];

  const candidates = [...targets.keys()].filter((column) => index.baselines[column] !== column);
  if (candidates.includes(named)) return [index.baselines[named], named];
  const facingNamed = candidates.filter((column) => index.baselines[column] === named);
  const column = mostTellingColumn(entry, named >= 0 ? facingNamed : candidates);
  return [index.baselines[column], column];
}

// One or two of `{ column, repeat }`. Two targets are shown at one repeat, and one target at two that differ.
function choosePanes(entry, address) {
  const [left, right] = chooseColumns(entry, address);
  const before = entry.cells[left];
  const after = entry.cells[right];
  const named = markAt(after, address.repeat) ?? markAt(before, address.repeat);
  const repeat = named?.repeat ?? mostTellingRepeat(entry, before, after);
  const rightPane = { column: right, repeat };
  if (left !== right) return [{ column: left, repeat }, rightPane];

  const outcome = markAt(after, repeat)?.outcome;
  const other = markAt(before, address.besideRepeat) ?? before.find((mark) => mark.outcome !== outcome);
  return other ? [{ column: left, repeat: other.repeat }, rightPane] : [rightPane];
}
