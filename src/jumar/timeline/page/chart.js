// The zoomable timeline: which rows and which stretch of time are in view, and what the pointer does.

const GUTTER = 104, RULER = 22, ROW = 20, CORE_GAP = 5, MARGIN = 10, SHORTEST_VIEW = 20;

// The index of the lane's first event that ends after `time`.
function firstAfter(events, time) {
  let low = 0, high = events.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (events[middle].end > time) high = middle;
    else low = middle + 1;
  }
  return low;
}

class Chart {
  constructor(onSelect, onHover) {
    this.canvas = byId("chart");
    this.scroller = byId("scroller");
    this.painter = new Painter(this);
    this.onSelect = onSelect;
    this.onHover = onHover;
    this.listen();
  }

  show(launch) {
    this.launch = launch;
    this.selected = this.marked = null;
    // Blocks with a fault come first, and then the one that ends the launch.
    const last = launch.criticalPath.at(-1)?.lane.block;
    const faulty = new Set(launch.findings.flatMap(({ events }) => events.map((event) => event?.lane.block)));
    const rank = ({ block }) => 2 * faulty.has(block) + (block === last), pipes = Object.keys(model.pipes);
    const number = (lane) => Number(lane.core.slice(3));
    this.lanes = [...launch.lanes].sort((a, b) =>
      rank(b) - rank(a) || a.block - b.block ||
      a.core.slice(0, 3).localeCompare(b.core.slice(0, 3)) || number(a) - number(b) ||
      pipes.indexOf(a.pipe) - pipes.indexOf(b.pipe));
    let top = RULER;
    this.lanes.forEach((lane, index) => {
      lane.startsCore = lane.core !== this.lanes[index - 1]?.core;
      lane.top = top + (lane.startsCore ? CORE_GAP : 0);
      top = lane.top + ROW;
    });
    this.fullHeight = top + CORE_GAP;
    this.scroller.style.maxHeight = `${this.fullHeight + ROW}px`;
    this.resize();
    this.extent = Math.max(SHORTEST_VIEW, launch.end);
    this.scroller.scrollTop = 0;
    this.fit();
  }

  // The canvas is as large as the window onto the rows, and a spacer stands for the rest of them.
  resize() {
    const { clientWidth: width, clientHeight: height } = this.scroller;
    Object.assign(this.canvas.style, { width: `${width}px`, height: `${height}px` });
    byId("spacer").style.height = `${Math.max(0, this.fullHeight - height)}px`;
    this.redraw();
  }

  // A launch that was cut short opens on the part that is drawn.
  fit() {
    const drawn = this.launch.events.reduce((end, event) => Math.max(end, event.end), 0);
    this.view(0, this.launch.dropped && drawn < 0.9 * this.extent ? drawn : this.extent);
  }

  view(from, span) {
    this.span = Math.min(Math.max(span, SHORTEST_VIEW), this.extent);
    this.from = Math.min(Math.max(from, 0), this.extent - this.span);
    this.redraw();
  }

  zoom(factor, centre = this.selectedInView() ? this.selected.start : this.from + this.span / 2) {
    const span = Math.max(this.span * factor, SHORTEST_VIEW);
    this.view(centre - (centre - this.from) * span / this.span, span);
  }

  pan(part) { this.view(this.from + part * this.span, this.span); }
  selectedInView() { return this.selected?.start >= this.from && this.selected.start <= this.from + this.span; }
  get scale() { return (this.scroller.clientWidth - GUTTER - MARGIN) / this.span; }
  timeAt(x) { return this.from + (x - GUTTER) / this.scale; }

  isLaneInView({ top }) {
    const y = top - this.scroller.scrollTop;
    return y >= RULER && y + ROW <= this.scroller.clientHeight;
  }

  shows({ start, end, lane }) { return end > this.from && start < this.from + this.span && this.isLaneInView(lane); }
  get lanesInView() { return this.lanes.filter((lane) => this.isLaneInView(lane)); }

  // Moves the view no more than it must to show these events whole, and large enough to see.
  reveal(...events) {
    const start = Math.min(...events.map((each) => each.start)), end = Math.max(...events.map((each) => each.end));
    const widest = (events.length > 1 ? 15 : 60) * Math.max(end - start, 10);
    const span = Math.max(Math.min(this.span, widest), 1.2 * (end - start));
    const inView = span === this.span && start >= this.from && end <= this.from + span;
    this.view(inView ? this.from : (start + end - span) / 2, span);
    const lanes = events.map((each) => each.lane);
    if (lanes.every((lane) => this.isLaneInView(lane))) return;
    const upper = highest(lanes, (lane) => -lane.top);
    this.showCore(upper.core);
    if (!lanes.every((lane) => this.isLaneInView(lane))) this.scroller.scrollTop = upper.top - RULER;
  }

  // The event that is nearest to `time`, preferably on a row that is in view.
  nearest(events, time = this.from + this.span / 2) {
    const lanes = new Set(this.lanesInView);
    const visible = events.filter(({ lane }) => lanes.has(lane));
    return highest(visible.length ? visible : events, ({ start, end }) => Math.min(0, time - start, end - time));
  }

  showCore(core) {
    const lane = this.lanes.find((each) => each.core === core);
    if (lane) this.scroller.scrollTop = lane.top - RULER - CORE_GAP;
  }

  laneAt({ offsetY }) {
    const y = offsetY + this.scroller.scrollTop;
    return offsetY >= RULER && this.lanes.find(({ top }) => y >= top && y < top + ROW);
  }

  // The instruction under the pointer, or the one whose stall is.
  eventAt(pointer) {
    const lane = pointer.offsetX >= GUTTER && this.laneAt(pointer);
    return lane ? lane.events[firstAfter(lane.events, this.timeAt(pointer.offsetX - 1))] : undefined;
  }

  listen() {
    const { canvas, scroller } = this;
    let drag = null;
    canvas.addEventListener("wheel", (wheel) => {
      if (wheel.offsetX < GUTTER) return;
      wheel.preventDefault();
      const unit = wheel.deltaMode ? 30 : 1;
      if (wheel.shiftKey || Math.abs(wheel.deltaX) > Math.abs(wheel.deltaY)) {
        this.pan((wheel.deltaX || wheel.deltaY) * unit / canvas.clientWidth);
      } else {
        this.zoom(Math.exp(wheel.deltaY * unit / (wheel.ctrlKey ? 100 : 400)), this.timeAt(wheel.offsetX));
      }
    }, { passive: false });
    canvas.onpointerdown = ({ clientX: x, clientY: y, pointerId }) => {
      drag = { x, y, from: this.from, top: scroller.scrollTop, moved: false };
      canvas.setPointerCapture(pointerId);
    };
    canvas.onpointermove = (pointer) => {
      const lane = pointer.offsetX < GUTTER && this.laneAt(pointer);
      canvas.title = lane ? `${lane.pipe}: ${pipeMeaning(lane.core, lane.pipe)}` : "";
      this.onHover(drag ? undefined : this.eventAt(pointer), pointer);
      if (!drag) return;
      const across = pointer.clientX - drag.x, down = pointer.clientY - drag.y;
      drag.moved ||= Math.hypot(across, down) > 3;
      if (!drag.moved) return;
      scroller.scrollTop = drag.top - down;
      this.view(drag.from - across / this.scale, this.span);
    };
    canvas.onpointerup = (pointer) => {
      if (drag && !drag.moved) this.onSelect(this.eventAt(pointer));
      drag = null;
    };
    canvas.onpointercancel = () => { drag = null; };
    canvas.onpointerleave = () => this.onHover();
    canvas.ondblclick = (pointer) => this.zoom(0.25, this.timeAt(pointer.offsetX));
    scroller.onscroll = () => this.redraw();
    new ResizeObserver(() => this.resize()).observe(scroller);
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.redraw();
  }

  redraw() {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.painter.draw());
  }
}
