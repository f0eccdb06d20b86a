// What the user has picked (an instruction, a line or a finding), and the strip that tells of it.

const HELP = "Click an instruction or the stall before it, or press an arrow key, to see what it waited for. A stall " +
  "is a line in the colour of the pipe that it waits for, a transfer's thin tail is the memory's latency, and the " +
  "critical path is underlined in red. Where instructions are too close to draw, height shows load.";
const MOST_INNER_LINES = 6;
const NO_ORDER = "Their order on the chart is an estimate, not a guaranteed one: on the chip either may come first.";

class Picker {
  constructor(chart, source) {
    this.chart = chart;
    this.source = source;
  }

  get launch() { return this.chart.launch; }

  // `picked` holds an `event`, a `finding`, or a `place` and perhaps one `site` of it.
  set(picked, marked, place, ...lines) {
    this.picked = picked;
    Object.assign(this.chart, { selected: picked.event, marked: marked?.length ? new Set(marked) : null }).redraw();
    this.source.choose(place);
    const strip = byId("selection");
    if (strip.contains(document.activeElement)) this.chart.canvas.focus();
    strip.replaceChildren(...lines.map((line) => element("div", {}, line)));
    byId("tooltip").hidden = true;
  }

  select(event, place = event?.site.chain[0]) {
    const lines = event ? [...this.describe(event), ...this.describeInside(event.site)] : [faint(HELP)];
    this.set({ event }, null, place, ...lines);
  }

  jump(event, place) {
    if (!event) return;
    this.select(event, place);
    this.chart.reveal(event);
  }

  // Along the pipe. With nothing selected, to the first instruction in view, preferably a marked one.
  step(by) {
    const { selected, marked, from } = this.chart;
    if (selected) this.jump(selected.lane.events[selected.position + by]);
    else this.jump(this.chart.nearest(marked ? [...marked] : this.launch.events, from));
  }

  changePipe(by) {
    const { selected, lanes } = this.chart;
    if (!selected) return this.step(0);
    const lane = lanes[lanes.indexOf(selected.lane) + by];
    if (lane) this.jump(this.chart.nearest(lane.events, (selected.start + selected.end) / 2));
  }

  tellOfCore(core, text) {
    const isDrawn = this.chart.lanes.some((lane) => lane.core === core);
    this.set({}, null, null, `${text}.${isDrawn ? "" : " It has no row on the chart."}`);
    this.chart.showCore(core);
  }

  // Dims the chart but for the line's instructions, or for those that a sync on it holds back.
  markLine(place, site) {
    const sites = new Set((site ? [site] : this.launch.sitesAt(place)).flatMap((each) => this.launch.withCalls(each)));
    const own = this.launch.events.filter((event) => sites.has(event.site));
    const isSync = !own.length && [...sites].some((each) => each.is_sync);
    const isHeld = ({ stall, waitSite, signalSite }) => stall && (sites.has(waitSite) || sites.has(signalSite));
    const events = isSync ? this.launch.events.filter(isHeld) : own;
    const none = isSync ? "This sync holds back no instruction on the chart." : "It has no instruction on the chart.";
    const text = events.length ? this.tellOfMarked(events, isSync) : none;
    this.set({ place, site }, events, place, [element("code", {}, this.launch.textAt(place)), " ", faint(placeName(place))], text);
    const nearest = this.chart.nearest(events);
    if (nearest && !this.chart.shows(nearest)) this.chart.reveal(nearest);
  }

  tellOfMarked(events, isSync) {
    const goTo = (text, value) => link(text, () => this.jump(highest(events, value)));
    const stalls = events.some((event) => event.stall), count = counted(events.length, "instruction");
    return [
      isSync ? `This sync holds back ${count}, now marked. Go to ` : `${count} marked. Go to `,
      goTo("the first", (event) => -event.start), stalls ? ", " : " or ",
      goTo("the longest", (event) => event.end - event.start),
      stalls ? [" or ", goTo("the longest stall", (event) => event.stall), "."] : ". This line never stalls.",
    ];
  }

  markFinding(finding) {
    const [{ file, line }] = finding.sites, drawn = [...new Set(finding.events.filter(Boolean))];
    const stuck = drawn.map((event, index) => [index > 0 && ", ", this.eventLink(event)]);
    const text = finding.kind === "race" ? this.tellOfRace(finding) : [["Stuck for ever: ", stuck, "."]];
    this.set({ finding }, drawn, [file, line], ...text);
    if (drawn.length) this.chart.reveal(...drawn);
  }

  tellOfRace({ sites, events }) {
    if (events[0] && events.every((event) => event === events[0])) {
      return [["The race lies inside one instruction: ", this.eventLink(events[0]), "."]];
    }
    const names = sites.map(({ file, line }, index) =>
      (events[index] ? this.eventLink(events[index]) : `${placeName([file, line])} (not on the chart)`));
    return [["These two race: ", names[0], " and ", names[1], "."], NO_ORDER];
  }

  eventLink(event) {
    return link(`${siteName(event.site)} on ${event.lane.core} ${event.lane.pipe}`, () => this.jump(event));
  }

  describe(event) {
    const { site, lane, start, end, bytes, awaited } = event;
    const code = element("code", {}, this.launch.textAt(site.chain[0]));
    const title = [pipeChip(lane.core, lane.pipe), " ", code, " ", faint(site.chain.map(placeName).join(" < "))];
    if (awaited) return [title, `Stuck for ever: it ${awaited}.`];
    const facts = [
      `${duration(end - start)} (${counted(end - start, "cycle")}) from ${duration(start)}`,
      bytes && `${size(bytes)} of global memory${event.isCached ? ", in L2" : ""}`,
      event.isCritical && "on the critical path",
    ];
    const timing = [`${facts.filter(Boolean).join(", ")}. `, this.describeStall(event)];
    return [title, timing, ...this.describeRaces(event)];
  }

  describeInside(site) {
    const lines = this.launch.inside([site]), busy = (parts) => sum(parts, (part) => part.busy);
    const names = lines.slice(0, MOST_INNER_LINES).map((parts, index) => [
      index > 0 && ", ", `${percent(busy(parts) / busy(lines.flat()))} `,
      link(partName(parts[0]), () => this.source.choose([parts[0].file, parts[0].line])),
    ]);
    const others = lines.length - names.length;
    return lines.length ? [["Inside it, over all its calls: ", names, others > 0 && `, and ${counted(others, "more line")}`, "."]] : [];
  }

  describeStall({ stall, site, cause, causeSite, waitSite }) {
    if (!stall) return [];
    if (!causeSite) return [`Its pipe stood idle for ${duration(stall)}, until it was issued.`];
    const awaited = cause ? this.eventLink(cause) : `${siteName(causeSite)} on a core that is not drawn`;
    const means = waitSite === site
      ? [", through a tile's mutex or a phase"]
      : waitSite ? [", at ", link(siteName(waitSite), () => this.source.choose(waitSite.chain[0]))] : [];
    return [`Stalled ${duration(stall)} for `, awaited, ...means, "."];
  }

  describeRaces(event) {
    const races = this.launch.findings.filter(({ kind, events }) => kind === "race" && events.includes(event));
    const rivals = races.flatMap(({ events }) => events.filter((other) => other && other !== event));
    const names = rivals.map((rival, index) => [index > 0 && ", ", this.eventLink(rival)]);
    return rivals.length ? [["It races with ", names, `. ${NO_ORDER}`]] : [];
  }

  // Above the chart, where it hides neither a cause nor the strip.
  hover(event, pointer) {
    const tooltip = byId("tooltip");
    tooltip.hidden = !event || event === this.picked.event;
    if (tooltip.hidden) return;
    tooltip.replaceChildren(...this.describe(event).map((line) => element("div", {}, line)));
    tooltip.style.left = 0;
    const left = Math.min(pointer.clientX - tooltip.offsetWidth / 2, innerWidth - tooltip.offsetWidth - 8);
    const top = this.chart.canvas.getBoundingClientRect().top - tooltip.offsetHeight;
    Object.assign(tooltip.style, { left: `${Math.max(0, left)}px`, top: `${Math.max(0, top)}px` });
  }
}
