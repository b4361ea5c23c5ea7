// Start the page, and keep it in step with its address.

// Whether the browser's Back leads from the open case to the rest of this page.
let canGoBack = false;

async function followAddress() {
  const address = currentAddress();
  const wasSeen = markAsSeen();
  const entry = casesByName.get(address.case);
  if (entry) return openCase(entry);
  closeCase();
  const category = address.category ?? "";
  if (category !== byId("category").value) await chooseCategory(category);
  if (category && !wasSeen) byId("cases").scrollIntoView();
}

function afterClosingCase() {
  if (dialog.open) return; // another has been opened since
  if (casesByName.has(currentAddress().case)) {
    if (canGoBack) history.back();
    else replaceAddress({});
  }
  const cameFromGrid = document.activeElement === document.body || grid.contains(document.activeElement);
  const place = listedCases.indexOf(openedCase);
  const isWithinReach = place < gridBody.rows.length + MORE_ROWS;
  if (cameFromGrid && isWithinReach) focusRow(place);
}

function switchTheme() {
  const style = document.documentElement.style;
  const systemScheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  style.colorScheme = (style.colorScheme || systemScheme) === "dark" ? "light" : "dark";
}

function unfoldTable(button) {
  for (const row of button.parentElement.querySelectorAll("tr")) row.hidden = false;
  button.parentElement.focus({ preventScroll: true });
  button.remove();
}

function setUpControls() {
  byId("theme").onclick = switchTheme;
  byId("previous").onclick = () => stepCase(-1);
  byId("next").onclick = () => stepCase(1);
  byId("close").onclick = closeCase;
  dialog.onclose = afterClosingCase;
  for (const button of document.querySelectorAll(".unfold")) button.onclick = () => unfoldTable(button);
  // A link to the category that is already chosen changes no address.
  for (const link of document.querySelectorAll('a[href^="#category="]')) {
    link.onclick = () => {
      if (link.hash === location.hash) byId("cases").scrollIntoView();
    };
  }
  addEventListener("hashchange", () => {
    canGoBack = !dialog.open;
    followAddress();
  });
}

colourDiffs();
linkCaseNames();
typeset(document.querySelector("main"));
setUpGrid();
setUpFilters();
setUpMarks();
setUpKeys();
setUpControls();
applyFilters().then(followAddress);
