// Shows the view that the address names, so that links and the Back button work.

const [overview, view] = ["overview", "view"].map((id) => document.getElementById(id));
let overviewScroll = 0;
let lastLink = null;
let shownAnchor = null;

function show(parts) {
  if (!overview.hidden) overviewScroll = scrollY;
  overview.hidden = true;
  view.hidden = false;
  view.replaceChildren(...parts.filter(Boolean));
  scrollTo(0, 0);
  view.querySelector("h1").focus({ preventScroll: true });
}

function showOverview(anchor, followedLink) {
  // Several quick steps back all arrive here, and the later ones must not undo the first.
  if (!overview.hidden && anchor === shownAnchor && !followedLink) return;
  shownAnchor = anchor;
  const cameBack = overview.hidden && !followedLink;
  overview.hidden = false;
  view.hidden = true;
  view.replaceChildren();
  const section = /^sweep-\d+$/.test(anchor) && document.getElementById(anchor);
  if (cameBack) {
    scrollTo(0, overviewScroll);
    lastLink?.focus({ preventScroll: true });
  } else if (section) {
    section.scrollIntoView();
    section.focus({ preventScroll: true });
  } else {
    scrollTo(0, 0);
  }
}

let shownRun = null;
let clicked = false;

function route() {
  const [path, query] = location.hash.slice(1).split("?");
  const [name, subject = "", seq] = path.split("/");
  const run = name === "run" && /^\d+$/.test(subject) && runs[subject];
  const filters = new URLSearchParams(query);
  if (run) {
    if (run !== shownRun || !seq) show(runView(run));
    const entry = seq && document.getElementById(`event-${seq}`);
    if (entry) {
      if (entry.classList.contains("routine")) document.getElementById("routine").checked = true;
      entry.scrollIntoView({ block: entry.offsetHeight > innerHeight / 2 ? "start" : "center" });
      entry.focus({ preventScroll: true });
    }
  } else if (name === "runs" || name === "figure") {
    show((name === "runs" ? listView : figureView)(subject, filters));
  } else {
    showOverview(name, clicked);
  }
  [shownRun, clicked] = [run, false];
  document.querySelectorAll("nav a").forEach((link, n) => link.setAttribute("aria-current", overview.hidden === (n === 1)));
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  clicked = true;
  if (overview.contains(link)) lastLink = link;
  if (link.getAttribute("href") === (location.hash || "#")) route();
});

for (const chart of overview.querySelectorAll(".chart")) {
  const readout = chart.querySelector(".readout");
  const hint = readout.textContent;
  const read = ({ type, target }) => {
    const says = type.endsWith("out") ? null : target.closest("a")?.getAttribute("aria-label");
    readout.textContent = says ?? hint;
    readout.classList.toggle("live", Boolean(says));
  };
  for (const type of ["pointerover", "pointerout", "focusin", "focusout"]) chart.addEventListener(type, read);
}

for (const place of overview.querySelectorAll(".featured")) {
  const run = runs[place.dataset.run];
  if (run.included && transcriptOf(run).lanes) {
    place.append(timeline(run, ["Timeline of ", html("a", { href: `#run/${run.number}` }, run.title)]));
  }
}

history.scrollRestoration = "manual";
addEventListener("hashchange", route);
route();
