// A fleet's timeline. Each mark is also an entry of the transcript, which is the way in by keyboard.

const FIRST_LANES = 14;
const classOf = (what) => `is-${what.replace(" ", "-")}`;
const milliseconds = (microseconds) => `${number(microseconds / 1000)} ms`;
const originOf = (fleet) => fleet.marks[0]?.[1] ?? 0;

function rulerTicks(from, to, origin) {
  const power = 10 ** Math.floor(Math.log10((to - from) / 4));
  const step = power * [1, 2, 5, 10].find((each) => power * each * 4 >= to - from);
  const ticks = [];
  for (let t = origin + Math.ceil((from - origin) / step) * step; t <= to; t += step) ticks.push(t);
  return ticks;
}

function drawLanes(run, fleet, shown, [from, to]) {
  const place = (t) => (100 * (Math.min(Math.max(t, from), to) - from)) / (to - from);
  const origin = originOf(fleet);
  const marks = fleet.marks.filter(([, t]) => from <= t && t <= to).sort((a, b) => a[1] - b[1]);
  const seen = new Set();

  function mark(what, start, end, seq, says, y, height) {
    if (end < from || start > to) return null;
    seen.add(what);
    const box = { x: `${place(start)}%`, y, height };
    return svg("a", { href: addressOf(run, seq), tabindex: -1, class: classOf(what) },
      svg("title", {}, `${says} at ${milliseconds(start - origin)}`),
      svg("rect", { ...box, width: `${place(end) - place(start)}%` }),
      svg("rect", { ...box, width: 2 }),
    );
  }

  const rows = shown.map(({ name, states, ticks }) => [
    html("span", { title: name }, name),
    svg("svg", { role: "img", "aria-label": states.map(([state, t]) => `${state} from ${milliseconds(t - origin)}`).join(", ") || "orders and signals" },
      states.map(([state, t, seq], n) => mark(state, t, states[n + 1]?.[1] ?? fleet.end, seq, `${name}: ${state}`, 3, 14)),
      ticks.map(([what, detail, start, end, seq]) => mark(what, start, end, seq, `${what}: ${detail}`, ...(what === "call" ? [8, 4] : [2, 16]))),
      marks.map(([, t]) => svg("line", { x1: `${place(t)}%`, x2: `${place(t)}%`, y1: 0, y2: 20 })),
    ),
  ]);
  const ruler = (labels) => [html("span"), svg("svg", { class: "ruler", "aria-hidden": true }, labels)];
  // Names that would run into each other lean apart.
  const lean = (n) => {
    const near = (other) => marks[other] && Math.abs(place(marks[other][1]) - place(marks[n][1])) < 16;
    return near(n + 1) ? "end" : near(n - 1) ? "start" : "middle";
  };
  const names = marks.map(([name, t], n) =>
    svg("text", { class: "named", x: `${place(t)}%`, y: 14, dx: { end: -2, start: 2, middle: 0 }[lean(n)], "text-anchor": lean(n) }, name));
  const times = rulerTicks(from, to, origin).map((t) =>
    svg("text", { x: `${place(t)}%`, y: 15, "text-anchor": "middle" }, milliseconds(t - origin)));
  return [
    html("div", { class: "lanes" }, ruler(names), rows, ruler(times)),
    html("ul", { class: "legend key" }, [...seen].map((what) => html("li", { class: classOf(what) }, html("span", { class: "swatch" }), what))),
  ];
}

/** From just before the first mark to just after the last thing that any agent became. */
function responseWindow(fleet) {
  const [start, ...later] = fleet.marks.map(([, t]) => t);
  const from = start ?? 0;
  const to = Math.max(fleet.last_change, later.length && Math.min(...later, fleet.end));
  const span = Math.max(to - from, 20_000);
  return [Math.max(0, from - span * 0.12), Math.min(fleet.end, from + span * 1.25)];
}

function timeline(run, title) {
  const fleet = transcriptOf(run).lanes;
  const drawn = fleet.lanes.filter((lane) => lane.states.length).length;
  const first = Math.min(drawn, FIRST_LANES + fleet.unstopped);
  const state = { whole: false, all: drawn <= first };
  const [body, note] = [html("div"), html("p", { class: "about" })];

  function redraw() {
    const shown = fleet.lanes.filter((lane) => state.all || lane.rank < first);
    const [from, to] = state.whole ? [0, fleet.end] : responseWindow(fleet);
    body.replaceChildren(...drawLanes(run, fleet, shown, [from, Math.max(to, from + 1)]));
    const agents = state.all ? drawn : first;
    note.textContent = (fleet.unstopped ? `${count(fleet.unstopped, "agent")} never stopped, and those come first. ` : "")
      + (agents < fleet.agents ? `${agents} of ${count(fleet.agents, "agent")} are shown, for each way in which agents fared. ` : "")
      + (fleet.marks.length ? `Times here and in the transcript count from “${fleet.marks[0][0]}”, and in the log from the start.` : "");
  }

  const toggle = (key, label) => html("button", {
    type: "button",
    "aria-pressed": "false",
    click: ({ target }) => {
      state[key] = !state[key];
      target.setAttribute("aria-pressed", state[key]);
      redraw();
    },
  }, label);
  redraw();
  return html("figure", { class: "timeline" },
    html("figcaption", {}, title),
    html("p", { class: "actions" }, toggle("whole", "The whole run"), !state.all && toggle("all", `${drawn} agents`)),
    body, note,
  );
}
