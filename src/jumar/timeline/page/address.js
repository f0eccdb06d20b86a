// Keeps the view in the page's address, so that it survives Back and a reload, and can be shared.

const SWITCHES = ["show-stalls", "only-critical"];

class Address {
  constructor(page) {
    this.page = page;
    // Browsers limit how often the address may change, so a run of wheel turns or scrolls is saved once.
    for (const type of ["click", "dblclick", "change", "keyup"]) addEventListener(type, () => this.save());
    addEventListener("wheel", () => {
      clearTimeout(this.timer);
      this.timer = setTimeout(() => this.save(), 100);
    });
    byId("scroller").addEventListener("scrollend", () => location.hash && this.save());
    addEventListener("hashchange", () => this.restore());
  }

  save() {
    const { launch, panel, chart, selection } = this.page, { event, finding, place, site } = selection.picked;
    const view = {
      launch: launch.id, tab: panel,
      from: chart.from.toFixed(1), span: chart.span.toFixed(1), top: Math.round(chart.scroller.scrollTop),
      on: SWITCHES.filter((id) => byId(id).checked).join("."),
      event: event?.number,
      finding: finding && launch.findings.indexOf(finding),
      file: place && launch.sources.findIndex(({ file }) => file === place[0]),
      line: place?.[1],
      site: site && launch.sites.indexOf(site),
    };
    const hash = `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value !== undefined))}`;
    if (hash !== location.hash) history.replaceState(null, "", hash);
  }

  // An address from another run names a launch that is not here, and opens the page afresh.
  restore() {
    const { page } = this, { launches, chart, selection } = page;
    const view = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
    const index = launches.findIndex(({ id }) => id === view.launch);
    page.show(index < 0 ? Math.max(0, launches.findIndex(hasError)) : index);
    if (index < 0) return;
    const { events, findings, sources, sites } = page.launch, number = (name) => Number(view[name]);
    const finding = findings[number("finding")], source = sources[number("file")];
    if (finding && isOnChart(finding)) selection.markFinding(finding);
    else if (source) selection.markLine([source.file, number("line")], sites[number("site")]);
    else selection.select(events[number("event")]);
    if (Object.hasOwn(PANELS, view.tab)) page.showPanel(view.tab);
    if ("on" in view) for (const id of SWITCHES) byId(id).checked = view.on.includes(id);
    if (number("span") > 0) chart.view(number("from") || 0, number("span"));
    chart.scroller.scrollTop = number("top") || 0;
  }
}
