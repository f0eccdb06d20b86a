// Ties the panes together.

class Page {
  constructor(launches) {
    document.querySelector("main").hidden = false;
    this.launches = launches;
    this.chart = new Chart((event) => this.selection.select(event), (event, pointer) => this.selection.hover(event, pointer));
    this.source = new SourcePane((place) => this.selection.markLine(place));
    this.selection = new Picker(this.chart, this.source);
    this.tabs = Object.keys(PANELS).map((name) => element("button", { name, onclick: () => this.showPanel(name) }));
    byId("tabs").append(...this.tabs);
    this.fillMenu();
    this.listen();
    new Address(this).restore();
  }

  fillMenu() {
    const menu = byId("launches"), { launches } = this;
    menu.hidden = launches.length === 1 && launches[0].repeats === 1;
    launches.forEach(({ kernel, cycles, repeats, findings, ending }, index) => {
      const remarks = [repeats > 1 && `${whole(repeats)} times`, findings.length && counted(findings.length, "finding")];
      menu.add(new Option([`${index + 1}. ${kernel}`, ending || duration(cycles), ...remarks.filter(Boolean)].join(", ")));
    });
    menu.onchange = () => this.show(menu.selectedIndex);
  }

  listen() {
    const { chart, selection } = this;
    const keys = {
      w: () => chart.zoom(0.5), s: () => chart.zoom(2), f: () => chart.fit(),
      a: () => chart.pan(-0.2), d: () => chart.pan(0.2), c: () => selection.jump(chart.selected?.cause),
      arrowleft: () => selection.step(-1), arrowright: () => selection.step(1),
      arrowup: () => selection.changePipe(-1), arrowdown: () => selection.changePipe(1),
      escape: () => selection.select(),
    };
    document.onkeydown = (press) => {
      const { key, ctrlKey, metaKey, altKey, target, defaultPrevented } = press, action = keys[key.toLowerCase()];
      // The menu keeps its arrows, and a tab's text those that scroll it.
      const isOwn = target.closest(/Up|Down/.test(key) ? "select, #panel" : "select") && key.startsWith("Arrow");
      if (!action || ctrlKey || metaKey || altKey || defaultPrevented || isOwn) return;
      press.preventDefault();
      action();
    };
    byId("zoom-in").onclick = keys.w;
    byId("zoom-out").onclick = keys.s;
    byId("zoom-fit").onclick = keys.f;
    for (const id of SWITCHES) byId(id).onchange = () => chart.redraw();
  }

  show(index) {
    const launch = this.launch = new Launch(this.launches[index]);
    byId("launches").selectedIndex = index;
    document.title = `${launch.kernel} - Jumar timeline`;
    byId("title").textContent = launch.kernel;
    byId("verdict").textContent = `${launch.kernel} takes ${duration(launch.cycles)}, ${launch.verdict}.`;
    this.showFigures();
    this.showNotice();
    this.chart.show(launch);
    this.source.show(launch);
    this.selection.select();
    const isPanelEmpty = !this.panel || this.panel === "Findings";
    this.showPanel(launch.findings.length ? "Findings" : isPanelEmpty ? "Summary" : this.panel);
    const fault = launch.findings.find(isOnChart), heaviest = highest(launch.costs, (cost) => cost.critical);
    if (fault) this.selection.markFinding(fault);
    else if (heaviest) this.source.scrollTo([heaviest.file, heaviest.line]);
  }

  showFigures() {
    const { costs, cycles, blocks, bound_cycles: bound } = this.launch;
    const moved = sum(costs, (cost) => cost.gm_bytes), cached = sum(costs, (cost) => cost.cached_bytes);
    const runs = sum(costs, (cost) => cost.runs);
    const figures = [
      [duration(cycles), `${whole(cycles)} cycles`],
      ...bound ? [[duration(bound), "bound"]] : [],
      [whole(blocks), blocks === 1 ? "block" : "blocks"],
      [whole(runs), runs === 1 ? "instruction" : "instructions"],
      [size(moved), `of global memory${moved ? `, ${percent(cached / moved)} in L2` : ""}`],
    ];
    byId("figures").replaceChildren(...figures.map(([value, name]) =>
      element("span", {}, element("b", {}, value), ` ${name}`)));
  }

  showNotice() {
    const { dropped, drawn, lanes, blocks, ending } = this.launch;
    const drawnBlocks = new Set(lanes.map((lane) => lane.block)).size;
    const failing = hasError(this.launch) ? -1 : this.launches.findIndex(hasError);
    const showFailing = () => {
      this.show(failing);
      byId("launches").focus();
    };
    const notes = [
      ending && `This launch ${ending}, so every figure covers only its start. `,
      dropped && `The chart draws ${whole(drawn)} of ${whole(drawn + dropped)} instructions, from ` +
        `${drawnBlocks} of ${counted(blocks, "block")}. The figures, the source and the tabs count them all. `,
      failing >= 0 && link(`Launch ${failing + 1} has an error.`, showFailing),
    ].filter(Boolean);
    byId("notice").replaceChildren(...notes);
    byId("notice").hidden = !notes.length;
  }

  showPanel(name) {
    this.panel = name;
    const { length } = this.launch.findings;
    for (const tab of this.tabs) {
      tab.textContent = tab.name === "Findings" && length ? `Findings (${length})` : tab.name;
      tab.setAttribute("aria-pressed", tab.name === name);
    }
    byId("panel").replaceChildren(element("div", {}, PANELS[name](this.launch, this)));
    byId("panel").scrollTop = 0;
  }
}

addEventListener("DOMContentLoaded", () => {
  const launches = readLaunches();
  if (launches.length) window.page = new Page(launches);
});
