// The kernel's source, with the time of each line. A helper's time also counts at the line that calls it.

class SourcePane {
  constructor(onChoose) {
    this.onChoose = onChoose;
  }

  show(launch) {
    this.launch = launch;
    this.rows = new Map();
    this.costs = new Map();
    this.syncs = new Set(launch.sites.filter((site) => site.is_sync).flatMap((site) => site.chain.map(String)));
    const add = (cost, chain) => {
      for (const key of new Set(chain.map(String))) this.costs.set(key, [...this.costs.get(key) ?? [], cost]);
    };
    for (const cost of launch.costs) add(cost, launch.sites[cost.site].chain);
    // The lines from a vector function's call outwards have the whole of its time already.
    for (const part of launch.parts) {
      const chain = launch.sites[part.site].chain.slice(0, -launch.sites[part.call].chain.length);
      add({ ...part, kind: "AIV", pipe: "V", stall: 0, runs: 0 }, chain);
    }
    byId("source").replaceChildren(...launch.sources.map((source) => this.fileTable(source)));
    asKeyboardList([...byId("source").querySelectorAll(".timed")], ["ArrowUp", "ArrowDown"]);
    for (const { severity, sites } of launch.findings) {
      for (const { file, line } of sites) this.rows.get(String([file, line]))?.classList.add(severity);
    }
  }

  fileTable({ file, lines }) {
    const heading = (text, title) => element("th", { title }, text);
    const headings = element("tr", {},
      heading("Critical", "Part of the critical path"),
      heading("Busy", "Part of the launch for which the line keeps its pipe busy, on an average core"),
      heading("Stalled", "Part of the launch for which its pipe stands idle before it"),
      heading("", ""), heading(baseName(file), file));
    const rows = lines.map(([line, text], index) => {
      const row = this.row([file, line], text);
      row.classList.toggle("after-gap", index > 0 && lines[index - 1][0] !== line - 1);
      return row;
    });
    return element("table", {}, headings, rows);
  }

  row(place, text) {
    const { launch } = this, costs = this.costs.get(String(place)) ?? [];
    // A line that uses several pipes shows its busiest one, since pipes work at the same time.
    const byPipe = (name) => costs.map((each) => sum(
      costs.filter((cost) => cost.kind === each.kind && cost.pipe === each.pipe),
      (cost) => launch.share(cost[name], cost.kind)));
    const busy = byPipe("busy"), busiest = busy.indexOf(Math.max(...busy));
    const meters = busiest < 0 ? [null, null, null] : [
      meter(launch.share(sum(costs, (cost) => cost.critical)), "critical"),
      meter(busy[busiest], costs[busiest].pipe),
      meter(byPipe("stall")[busiest], "S"),
    ];
    const row = element("tr", {}, meters.map((each) => element("td", {}, each)),
      element("td", { className: "number faint" }, String(place[1])), element("td", { className: "code" }, text));
    if (costs.length || this.syncs.has(String(place))) {
      const runs = sum(costs, (cost) => cost.runs);
      const title = runs ? `${counted(runs, "instruction")}; click to mark them`
        : costs.length ? "Click to mark the calls of its vector function" : "Click to mark what this sync holds back";
      Object.assign(row, { className: "timed", title, onclick: () => this.onChoose(place) });
    }
    this.rows.set(String(place), row);
    return row;
  }

  choose(place) {
    this.chosen?.classList.remove("chosen");
    this.chosen = this.rows.get(String(place));
    this.chosen?.classList.add("chosen");
    this.scrollTo(place);
  }

  scrollTo(place) {
    const pane = byId("source"), row = this.rows.get(String(place));
    if (!row) return;
    const offset = row.getBoundingClientRect().top - pane.getBoundingClientRect().top;
    if (offset < 30 || offset > pane.clientHeight - 30) pane.scrollTop += offset - pane.clientHeight / 2;
  }
}
