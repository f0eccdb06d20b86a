// Draws the part of the chart that is in view.

const COLUMN = 4;

class Painter {
  constructor(chart) {
    this.chart = chart;
    this.context = chart.canvas.getContext("2d");
  }

  x(time) { return GUTTER + (time - this.from) * this.scale; }
  y(lane) { return lane.top - this.scrolled; }

  draw() {
    const { chart, context } = this, { canvas, scroller, from, span, scale, launch } = chart;
    const { clientWidth: width, clientHeight: height, scrollTop: scrolled } = scroller;
    Object.assign(this, { from, span, scale, launch, width, height, scrolled });
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const style = getComputedStyle(canvas);
    const names = [...Object.keys(model.pipes), "page", "band", "rule", "ink", "faint", "critical", "on-pipe", "fault"];
    this.colours = Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
    this.showsStalls = byId("show-stalls").checked;
    this.showsPath = byId("only-critical").checked;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = "11px system-ui, sans-serif";
    context.textBaseline = "middle";
    const lanes = chart.lanes.filter((lane) => this.y(lane) + ROW > 0 && this.y(lane) < height);
    const ticks = this.ticks();
    for (const { time } of ticks) this.box("band", this.x(time), 0, 1, height);
    for (const lane of lanes) this.drawLane(lane);
    if (this.showsPath) this.drawPath();
    for (const finding of launch.findings) this.drawFinding(finding);
    if (chart.selected) this.drawSelection(chart.selected);
    this.drawFrame(lanes, ticks);
  }

  box(colour, x, y, width, height) {
    this.context.fillStyle = this.colours[colour];
    this.context.fillRect(x, y, width, height);
  }

  text(colour, text, x, y) {
    this.context.fillStyle = this.colours[colour];
    this.context.fillText(text, x, y);
  }

  // The first of `texts` that fits.
  fitting(texts, room) {
    return room > 20 && texts.find((text) => this.context.measureText(text).width + 6 < room);
  }

  // The left edge and the width, cut to the canvas.
  stretch(start, end) {
    const left = Math.max(this.x(start), GUTTER - 2);
    return [left, Math.min(this.x(end), this.width + 2) - left];
  }

  drawLane(lane) {
    const first = firstAfter(lane.events, this.from - model.latency);
    const last = firstAfter(lane.events, this.from + this.span + MARGIN / this.scale);
    const events = lane.events.slice(first, last + 1).filter((event) => !event.awaited);
    const isMarked = (event) => this.chart.marked?.has(event) ?? (!this.showsPath || event.isCritical);
    for (const marked of [false, true]) {
      this.context.globalAlpha = marked ? 1 : 0.25;
      if (events.length > this.width / 2) {
        this.drawLoad(marked ? events.filter(isMarked) : events, lane);
      } else {
        for (const event of events) if (isMarked(event) === marked) this.drawEvent(event, this.y(lane));
      }
    }
  }

  // With too many events to tell apart, each column is as tall as the pipe is busy there.
  drawLoad(events, lane) {
    const busy = new Float32Array(Math.ceil(this.width / COLUMN) + 2);
    for (const { start, end } of events) {
      const [x, width] = this.stretch(start, end), left = x / COLUMN, right = (x + width) / COLUMN;
      for (let column = Math.floor(left); column < right && width > 0; column++) {
        busy[column] += Math.min(right, column + 1) - Math.max(left, column);
      }
    }
    busy.forEach((share, column) => {
      const height = Math.max(1.5, share * (ROW - 2));
      if (!share) return;
      if (this.context.globalAlpha < 1) this.box("rule", column * COLUMN, this.y(lane) + 1, COLUMN, ROW - 2);
      this.box(lane.pipe, column * COLUMN, this.y(lane) + ROW - 1 - height, COLUMN, height);
    });
  }

  drawEvent(event, y) {
    const { start, end, site, lane, bytes, isCritical } = event, [x, width] = this.stretch(start, end);
    if (this.showsStalls && event.stall) this.drawStall(event, y);
    if (bytes && lane.pipe !== "S") {
      const [left, length] = this.stretch(end, end + model.latency);
      if (length > 8) this.box(lane.pipe, left - 1, y + 1, length, 2);
    }
    if (width <= 0) return;
    this.box(lane.pipe, x, y + 1, width > 4 ? width - 1 : Math.max(width, 0.7), ROW - 2);
    if (isCritical) this.box("critical", x, y + ROW - 3, width, 2);
    const label = this.fitting([siteName(site), site.op], width);
    if (label) this.text("on-pipe", label, x + 4, y + ROW / 2);
  }

  // A line in the colour of the pipe that it waits for.
  drawStall({ start, stall, causeSite }, y) {
    const [x, width] = this.stretch(start - stall, start);
    if (width < 3) return;
    const label = causeSite && this.fitting([`waits for ${siteName(causeSite)}`], width - 16);
    const room = label ? this.context.measureText(label).width + 8 : 0, side = (width - room) / 2;
    for (const left of [x, x + side + room]) this.box(causeSite?.pipe ?? "rule", left, y + ROW / 2 - 0.5, side, 1);
    if (label) this.text("faint", label, x + side + 4, y + ROW / 2);
  }

  strokeLinks(events, colour, lineWidth) {
    const { context } = this;
    Object.assign(context, { strokeStyle: this.colours[colour], lineWidth });
    context.beginPath();
    for (const { cause, start, lane } of events) {
      if (!cause || start < this.from || cause.end > this.from + this.span) continue;
      context.moveTo(this.x(cause.end), this.y(cause.lane) + ROW / 2);
      context.lineTo(this.x(start), this.y(lane) + ROW / 2);
    }
    context.stroke();
  }

  // Links closer than a few pixels would only paint over the chart.
  drawPath() {
    const links = this.launch.criticalPath.filter(({ cause, lane, start }) =>
      cause && cause.lane !== lane && start >= this.from && cause.end <= this.from + this.span);
    if (links.length < this.width / 3) this.strokeLinks(links, "critical", 1);
  }

  // At least a few pixels wide, however far the view is zoomed out.
  outline({ start, end, lane }, dashes = []) {
    const [x, width] = this.stretch(start, end);
    this.context.setLineDash(dashes);
    if (width > 0) this.context.strokeRect(x, this.y(lane) + 1, Math.max(width, 3), ROW - 2);
  }

  // Many races would hide each other, so only the one that is picked is joined.
  drawFinding({ events }) {
    const { marked, selected } = this.chart, drawn = [...new Set(events.filter(Boolean))];
    const isPicked = drawn.includes(selected) || drawn.every((event) => marked?.has(event));
    Object.assign(this.context, { strokeStyle: this.colours.fault, lineWidth: isPicked ? 2 : 1 });
    for (const event of drawn) {
      if (event.awaited) this.drawStuck(event);
      this.outline(event);
    }
    if (isPicked && drawn.length === 2 && !drawn[0].awaited) this.drawRace(drawn);
  }

  drawStuck({ start, end, lane, site, awaited }) {
    const [x, width] = this.stretch(start, end), name = `stuck at ${siteName(site)}`;
    if (width <= 0) return;
    this.box("band", x, this.y(lane) + 1, width, ROW - 2);
    const label = this.fitting([`${name}: ${awaited}`, name, "stuck"], width);
    if (label) this.text("fault", label, x + 4, this.y(lane) + ROW / 2);
  }

  // A dashed line with no direction, since either instruction may come first.
  drawRace(pair) {
    const { context } = this;
    const [a, b] = pair.map(({ start, end, lane }) => ({ x: this.x((start + end) / 2), y: this.y(lane) + ROW / 2 }));
    context.setLineDash([5, 3]);
    context.beginPath();
    context.moveTo(a.x, a.y);
    context.lineTo(b.x, b.y);
    context.stroke();
    const x = (a.x + b.x) / 2 + 10, y = (a.y + b.y) / 2;
    this.box("fault", x, y - 7, context.measureText("race").width + 8, 14);
    this.text("page", "race", x + 4, y);
  }

  drawSelection(event) {
    this.context.setLineDash([]);
    this.strokeLinks([event], "ink", 1.5);
    this.outline(event);
    if (event.cause) this.outline(event.cause, [3, 2]);
  }

  ticks() {
    const rough = 110 / this.scale / model.clock, power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
    const digits = Math.max(0, -Math.floor(Math.log10(step) + 1e-9)), ticks = [];
    for (let n = Math.ceil(this.from / model.clock / step); n * step * model.clock <= this.from + this.span; n++) {
      ticks.push({ time: n * step * model.clock, label: `${(n * step).toFixed(digits)} \u00b5s` });
    }
    return ticks;
  }

  drawFrame(lanes, ticks) {
    this.box("page", 0, 0, GUTTER, this.height);
    for (const lane of lanes) {
      const y = this.y(lane);
      if (lane.startsCore) this.box("rule", 0, y - Math.ceil(CORE_GAP / 2), this.width, 1);
      if (lane.startsCore) this.text("ink", lane.core, 14, y + ROW / 2);
      this.text("faint", lane.pipe, GUTTER - 8 - this.context.measureText(lane.pipe).width, y + ROW / 2);
    }
    this.box("band", 0, 0, this.width, RULER);
    for (const { time, label } of ticks) {
      this.box("rule", this.x(time), 0, 1, RULER);
      this.text("faint", label, this.x(time) + 4, RULER / 2 + 1);
    }
    // Where the view lies in the whole launch.
    const { extent } = this.chart, part = (this.width - GUTTER - MARGIN) / extent;
    if (this.span < extent) this.box("faint", GUTTER + this.from * part, 0, Math.max(3, this.span * part), 3);
  }
}
