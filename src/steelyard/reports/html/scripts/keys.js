// The keyboard's shortcuts.

const STEP_KEYS = { j: 1, k: -1 };
const STEP_KEYS_IN_GRID = { ...STEP_KEYS, ArrowDown: 1, ArrowUp: -1 };

// Returns whether the key was one of them.
function actOnKey(key, focused) {
  const row = focused.closest("#grid tbody tr");
  if (dialog.open) {
    if (!(key in STEP_KEYS)) return false;
    stepCase(STEP_KEYS[key]);
  } else if (row && key in STEP_KEYS_IN_GRID) {
    focusRow(row.sectionRowIndex + STEP_KEYS_IN_GRID[key]);
  } else if (key in STEP_KEYS) {
    focusRow(0);
  } else if (key === "/") {
    byId("search").focus();
  } else {
    return false;
  }
  return true;
}

function setUpKeys() {
  addEventListener("keydown", (event) => {
    const isTyping = event.target.matches("input, #category");
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    if (actOnKey(event.key, event.target)) event.preventDefault();
  });
}
