// Which cases the grid lists: those of a category, that hold a text, and that have a tag of grid.py.

const FILTERS = {
  all: "All",
  broke: "Broke",
  worse: "Got worse",
  better: "Got better",
  split: "Targets differ",
  failing: "Failing",
  flaky: "Flaky",
  error: "Errors",
  passing: "Passing",
  unskilled: "No skill used",
  unrun: "Not run",
};
let chosenFilter = "all";

const hasTag = (entry, tag) => tag === "all" || entry.tags.includes(tag);
const searchQuery = () => byId("search").value.trim().toLowerCase();

async function applyFilters() {
  let texts = null;
  if (searchQuery()) {
    byId("shown").textContent = "Searching\u2026";
    texts = await textsForSearch();
  }
  const query = searchQuery(); // it may have changed meanwhile
  const category = byId("category").value;
  const found = cases
    .filter((entry) => !category || entry.category === category)
    .filter((entry) => !query || texts.get(entry).some((text) => text.includes(query)));

  for (const button of byId("filters").children) {
    button.ariaPressed = button.value === chosenFilter;
    button.lastChild.textContent = number(found.filter((entry) => hasTag(entry, button.value)).length);
  }
  for (const figures of document.querySelectorAll(".category")) {
    figures.hidden = figures.dataset.category !== category;
  }
  byId("counting").hidden = Boolean(category) || !byId("counting").textContent;
  listCases(found.filter((entry) => hasTag(entry, chosenFilter)));
}

function chooseCategory(name) {
  byId("category").value = name;
  if (byId("category").selectedIndex < 0) byId("category").value = "";
  return applyFilters();
}

function filterButton(tag) {
  const onclick = () => {
    chosenFilter = tag;
    applyFilters();
  };
  return make("button", { type: "button", value: tag, onclick }, `${FILTERS[tag]} `, make("span", "faint"));
}

function setUpFilters() {
  const used = Object.keys(FILTERS).filter((tag) => cases.some((entry) => hasTag(entry, tag)));
  byId("filters").append(...used.map(filterButton));

  const select = byId("category");
  for (const value of [...categories].filter(Boolean).sort()) select.append(make("option", { value }, value));
  select.hidden = categories.size < 2;
  select.onchange = () => {
    pushAddress({ category: select.value });
    applyFilters();
  };
  byId("search").oninput = applyFilters;
}
