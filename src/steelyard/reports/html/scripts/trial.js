// All that is shown of one trial, from trial_view.py.

function titled(title, content) {
  return make("section", "", make("h3", "", title), content);
}

function trialFigure([label, value]) {
  return make("div", "", make("dt", "", label), make("dd", value === "unknown" ? "faint" : "", value));
}

function scoreLine({ name, value, reason }) {
  const outcome = value === 1 ? "pass" : "fail";
  const score = ` scores ${Number(value.toPrecision(3))}`;
  const words = make("div", "", make("b", "", name), score, reason && textBlock(reason));
  return make("li", "", make("i", `pip ${outcome}`), words);
}

function evidenceFile({ name, size, content }) {
  return folded(`${name} (${plural(size, "byte")})`, make("pre", "evidence", contentOf(content)));
}

function trialSections(trial, overlap, largestRequest) {
  const badges = trial.badges.map((badge) => make("span", "badge", badge));
  return [
    badges.length && make("p", "badges", badges),
    make("dl", "used", trial.figures.map(trialFigure)),
    trial.warnings.map((warning) => make("div", "warning", textBlock(warning))),
    trial.scores.length && titled("Checks", make("ul", "results", trial.scores.map(scoreLine))),
    titled("Transcript", transcript(trial.messages, overlap)),
    trial.diff && titled("Changed files", make("pre", "diff", diffLines(contentOf(trial.diff)))),
    trial.requests.length && titled("Requests", requestTable(trial.requests, largestRequest)),
    trial.files.length && titled("Other files", trial.files.map(evidenceFile)),
  ];
}
