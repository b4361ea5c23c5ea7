// What follows the # of the page's address: `category`, or `case` with the trials that the reader chose.
// Those are `target` and `repeat` on the right, and `beside` and `besideRepeat` on the left.

function currentAddress() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

function hashOf(address) {
  const given = Object.entries(address).filter(([, value]) => value);
  return `#${new URLSearchParams(given)}`;
}

// Without a new entry in the browser's history, so that Back leaves the case.
function replaceAddress(address) {
  history.replaceState(null, "", hashOf(address));
}
