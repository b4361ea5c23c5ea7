// Making elements. Strings become text nodes, so nothing from a run is ever parsed as HTML.
"use strict";

const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en");
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

// `properties` is an object, or the element's classes. Children may be nested, and falsy ones are left out.
function make(tag, properties, ...children) {
  const element = document.createElement(tag);
  if (typeof properties === "string") element.className = properties;
  else Object.assign(element, properties);
  for (const child of children.flat(Infinity)) {
    if (child) element.append(child);
  }
  return element;
}

function textNodes(element) {
  return [...element.childNodes].flatMap((node) => (node instanceof Text ? [node] : textNodes(node)));
}

function folded(title, content) {
  return make("details", "", make("summary", "", title), content);
}
