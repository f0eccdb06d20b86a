// The launches' data.

const EVENT_WORDS = 12;

// The launches that differ, each with the number of its repeats and the findings of them all.
function readLaunches() {
  const launches = new Map();
  const identity = ({ kind, message, sites }) => String([kind, ...sites.map(({ line }) => line), !sites.length && message]);
  for (const script of document.querySelectorAll("script.launch")) {
    if (!script.textContent.endsWith("}")) continue;
    const data = JSON.parse(script.textContent);
    if (!launches.has(data.id)) launches.set(data.id, { ...data, repeats: 0, findings: [] });
    const launch = launches.get(data.id), known = new Set(launch.findings.map(identity));
    launch.repeats++;
    launch.findings.push(...data.findings.filter((finding) => !known.has(identity(finding))));
  }
  return [...launches.values()];
}

const hasError = ({ findings }) => findings.some(({ severity }) => severity === "error");

class Launch {
  constructor(data) {
    Object.assign(this, data);
    this.lanes = data.lanes.map(([block, core, pipe]) => ({ block, core, pipe, events: [] }));
    this.events = [];
    for (let at = 0; at < data.events.length; at += EVENT_WORDS) this.unpack(data.events.slice(at, at + EVENT_WORDS));
    this.drawn = this.events.length;
    this.criticalPath = this.events.filter((event) => event.isCritical);
    this.functionCalls = [...new Set(this.parts.map(({ call }) => this.sites[call]))];
    this.texts = new Map(this.sources.map(({ file, lines }) => [file, new Map(lines)]));
    // A launch that hangs gets room at its end for the waits that go on for ever.
    const hangs = data.findings.some(({ kind, instructions }) => kind === "deadlock" && instructions.some(Boolean));
    this.end = hangs ? Math.max(1.3 * this.cycles, 100) : this.cycles;
    this.findings = data.findings.map((finding) => ({ ...finding, events: this.eventsOf(finding) }));
  }

  unpack([lane, site, order, start, length, stall, bytes, cause, causeSite, waitSite, signalSite, flags]) {
    this.add({
      order, start, stall, bytes,
      lane: this.lanes[lane],
      end: start + length,
      site: this.sites[site],
      cause: this.events[cause],
      causeSite: this.sites[causeSite],
      waitSite: this.sites[waitSite],
      signalSite: this.sites[signalSite],
      isCritical: Boolean(flags & 1),
      isCached: Boolean(flags & 2),
    });
  }

  add(event) {
    event.position = event.lane.events.push(event) - 1;
    event.number = this.events.push(event) - 1;
    return event;
  }

  // For each site of a finding, its instruction on the chart, if it has one.
  eventsOf({ kind, sites, instructions }) {
    return instructions.map((place, index) => {
      if (!place) return undefined;
      const lane = this.lanes.find(({ core, pipe }) => core === place.core && pipe === place.pipe);
      if (kind === "deadlock") return this.addStuck(place, lane, sites[index].note);
      return lane?.events.find(({ order }) => order === place.order);
    });
  }

  // A wait that never ends is an event whose `awaited` says what for. Its pipe may have run nothing else.
  addStuck({ site, block, core, pipe }, lane, awaited) {
    if (!lane) this.lanes.push(lane = { block, core, pipe, events: [] });
    return this.add({ lane, awaited, site: this.sites[site], start: lane.events.at(-1)?.end ?? 0, end: this.end, stall: 0 });
  }

  sitesAt(place) {
    return this.sites.filter(({ chain }) => chain.some((each) => String(each) === String(place)));
  }

  // The site, and the call that runs it if it lies inside a vector function.
  withCalls(site) {
    const isWithin = ({ chain }) => String(site.chain.slice(-chain.length)) === String(chain);
    return [site, ...this.functionCalls.filter(isWithin)];
  }

  // The lines inside the vector functions that these sites call, the dearest first. Each is a list of parts.
  inside(calls) {
    const parts = this.parts.filter(({ call }) => calls.includes(this.sites[call]));
    const busy = (line) => sum(line, (part) => part.busy);
    return [...Map.groupBy(parts, ({ file, line }) => String([file, line])).values()].sort((a, b) => busy(b) - busy(a));
  }

  // With `kind`, the mean over such cores.
  share(cycles, kind) {
    return cycles / Math.max(1, this.cycles * (kind ? this.width[kind] : 1));
  }

  textAt([file, line]) {
    return (this.texts.get(file)?.get(line) ?? "").trim();
  }
}
