// The tabs beside the source. Each takes the launch and the page, and gives its nodes.

const MOST_ROWS = 40, MOST_BARS = 128;

function summaryPanel(launch, page) {
  const loads = launch.loads.map(([kind, pipe, load]) => {
    const moved = sum(launch.costs.filter((cost) => cost.kind === kind && cost.pipe === pipe), (c) => c.gm_bytes);
    return [pipeChip(kind, pipe), model.pipes[pipe], meter(load, pipe), moved > 0 && faint(size(moved))];
  });
  const shapes = launch.arguments.map(({ name, shape, dtype }) => [name, faint(`[${shape.join(", ")}] ${dtype}`)]);
  return [
    launch.causes.length > 0 && subheading("Causes ", faint("each with the most that ending it saves")),
    launch.causes.map((each) => cause(launch, page, each)),
    subheading("Load per pipe ", faint("AIC is a cube core, and AIV a vector core")), table(null, loads, "loads"),
    Object.keys(launch.width).map((kind) => balance(launch, kind, page)),
    subheading("Arguments"), table(null, shapes),
  ];
}

function cause(launch, page, { name, advice, cycles, lines }) {
  return element("div", { className: "cause" },
    element("b", {}, `${percent(launch.share(cycles))} (${duration(cycles)}) ${name}`), `: ${advice}.`,
    lines.map(([site, , , , note]) => element("div", {}, siteLink(launch.sites[site], page), faint(note))));
}

const siteLink = (site, page, text = siteName(site)) => link(text, () => page.selection.markLine(site.chain[0], site));

function balance(launch, kind, page) {
  const work = (core) => sum(Object.values(core.busy), (cycles) => cycles);
  const cores = launch.cores.filter((core) => core.name.startsWith(kind)), most = work(highest(cores, work));
  if (cores.length < 2 || most === 0) return [];
  const bars = cores.slice(0, MOST_BARS).map((core) => {
    const title = `${core.name}: ${counted(core.instructions, "instruction")}, ends at ${duration(core.end)}`;
    const bar = element("button", { title, onclick: () => page.selection.tellOfCore(core.name, title) });
    bar.style.setProperty("--share", `${100 * work(core) / most}%`);
    return bar;
  });
  const ratio = (most * cores.length / sum(cores, work)).toFixed(2);
  const part = cores.length > MOST_BARS ? `; the first ${MOST_BARS} are drawn` : "";
  return [
    subheading(`Work per ${kind} `, faint(`the busiest has ${ratio} times the mean${part}`)),
    element("div", { className: "balance" }, asKeyboardList(bars, ["ArrowLeft", "ArrowRight"])),
  ];
}

// A row for each line, as in the terminal. Under a helper's line stand the calls that its share comes from,
// and with `opens`, under a vector function its lines.
function rankedLines(launch, page, { share, colour, heading, remark, opens = false }) {
  const ranked = (groups) => groups.map((costs) => [sum(costs, share), costs])
    .filter(([total]) => total >= 0.0005).sort(([a], [b]) => b - a);
  const lines = Map.groupBy(launch.costs, ({ kind, pipe, file, line }) => String([kind, pipe, file, line]));
  const rows = ranked([...lines.values()]).slice(0, MOST_ROWS).flatMap(([total, costs]) => {
    const [{ kind, pipe, file, line, op }] = costs;
    const calls = Map.groupBy(costs, ({ site }) => String(launch.sites[site].chain));
    const name = link(`${op} :${line}`, () => page.selection.markLine([file, line]));
    const inner = ranked(calls.size > 1 ? [...calls.values()] : []).map(([part, own]) => {
      const site = launch.sites[own[0].site], callers = site.chain.slice(1).map(([, number]) => `:${number}`);
      return ["inner", meter(part, "rule"), "", siteLink(site, page, `from ${callers.join(" < ")}`), remark(own)];
    });
    const parts = ranked(opens ? launch.inside(costs.map(({ site }) => launch.sites[site])) : []).map(([part, own]) => {
      const text = link(partName(own[0]), () => page.selection.markLine([own[0].file, own[0].line]));
      return ["inner", meter(part, "V"), faint("of it"), text, remark(own)];
    });
    return [["line", meter(total, colour), pipeChip(kind, pipe), name, remark(costs)], ...inner, ...parts];
  });
  const node = table(["Share", "Pipe", "Op", heading], rows.map(([, ...cells]) => cells));
  rows.forEach(([className], index) => { node.rows[index + 1].className = className; });
  return node;
}

function criticalPanel(launch, page) {
  const share = (cost) => launch.share(cost.critical), remark = (costs) => duration(sum(costs, (cost) => cost.critical));
  return [
    paragraph("The chain of instructions that ends the launch, underlined in red. Each one's share includes " +
      "the latency until the next can start."),
    rankedLines(launch, page, { share, colour: "critical", heading: "Time", remark, opens: true }),
  ];
}

function stallsPanel(launch, page) {
  const share = (cost) => launch.share(cost.stall, cost.kind);
  const remark = (costs) => highest(costs, (cost) => cost.stall).waits_for;
  return [
    paragraph("How long each op's pipe stands idle before it, on an average core. A pipe with little to do " +
      "stalls a lot, and that costs nothing unless it holds up the critical path."),
    rankedLines(launch, page, { share, colour: "S", heading: "Mostly waits for", remark }),
  ];
}

function memoryPanel(launch, page) {
  return launch.memory.map(({ core, spaces, ids }) => [
    spaces.map((space) => spaceMap(core, space, page)), ids.map((text) => paragraph(`${core} core's ${text}`)),
  ]);
}

function spaceMap(core, { name, capacity, free, stretches }, page) {
  const hex = (address) => `0x${address.toString(16).padStart(5, "0")}`;
  const rows = stretches.map(([start, bytes, description, place]) => {
    const bar = coloured(element("div"), place ? "MTE2" : "rule");
    Object.assign(bar.style, { marginLeft: `${100 * start / capacity}%`, width: `${100 * bytes / capacity}%` });
    return [
      element("div", { className: "range" }, bar), element("code", {}, hex(start)),
      element("div", { className: "number" }, whole(bytes)),
      place ? [description, " ", link("show", () => page.source.choose(place))] : faint(description),
    ];
  });
  return [
    subheading(`${name} of each ${core} core `, faint(`${whole(capacity - free)} bytes used, ${whole(free)} free`)),
    table(["", "Address", "Bytes", "Tile"], rows, "space"),
  ];
}

function modelPanel() {
  const rows = model.rates.map(([value, meaning, source]) =>
    [`${whole(value)} ${meaning}`, faint(source ? `published: ${source}` : "assumed")]);
  return [paragraph("Every time on this page comes from these parameters. Jumar has never run on a chip."), table(null, rows)];
}

const PANELS = {
  Summary: summaryPanel, "Critical path": criticalPanel, Stalls: stallsPanel,
  Findings: findingsPanel, Memory: memoryPanel, Model: modelPanel,
};
