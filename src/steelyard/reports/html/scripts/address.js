// What follows the # of the page's address: `category`, or `case` with the trials that the reader chose.
// Those are `target` and `repeat` on the right, and `beside` and `besideRepeat` on the left.

const SEEN = "seen";

function currentAddress() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

function hashOf(address) {
  const given = Object.entries(address).filter(([, value]) => value);
  return `#${new URLSearchParams(given)}`;
}

// Without a new entry in the browser's history, so that Back leaves the case.
function replaceAddress(address) {
  history.replaceState(SEEN, "", hashOf(address));
}

// With a new entry, but the page stays where it is.
function pushAddress(address) {
  history.pushState(SEEN, "", hashOf(address));
}

// Whether the reader has been here before, as after Back. The browser then restores the scroll position.
function markAsSeen() {
  const wasSeen = history.state === SEEN;
  history.replaceState(SEEN, "");
  return wasSeen;
}
