// The pieces that every pane builds from. Users' text only ever becomes text nodes.

const byId = (id) => document.getElementById(id);
const model = JSON.parse(byId("model").textContent);

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

const link = (text, onclick) => element("button", { className: "link", onclick }, text);
const faint = (text) => element("span", { className: "faint" }, text);
const whole = (number) => number.toLocaleString("en-US");
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share) => `${(100 * share).toFixed(share < 0.0995 ? 1 : 0)}%`;
const baseName = (file) => file.split("/").pop();
const placeName = ([file, line]) => `${baseName(file)}:${line}`;
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const highest = (items, value) => items.reduce((a, b) => (value(b) > value(a) ? b : a), items[0]);
const siteName = ({ op, chain }) => `${op} :${chain[0][1]}`;
const paragraph = (text) => element("p", { className: "faint" }, text);
const subheading = (...parts) => element("h2", {}, parts);

function duration(cycles) {
  const microseconds = cycles / model.clock;
  if (microseconds < 1) return `${Math.round(microseconds * 1000)} ns`;
  return microseconds < 1000 ? `${microseconds.toFixed(2)} \u00b5s` : `${(microseconds / 1000).toFixed(3)} ms`;
}

function size(bytes) {
  const units = ["B", "kB", "MB", "GB", "TB"];
  while (bytes >= 999.5 && units.length > 1) {
    bytes /= 1000;
    units.shift();
  }
  return `${Number(bytes.toPrecision(3))} ${units[0]}`;
}

function coloured(node, colour) {
  node.style.setProperty("--colour", `var(--${colour})`);
  return node;
}

const partName = ({ call, site, port, op, line }) => (site === call ? port : `${op} :${line}`);
const pipeMeaning = (owner, pipe) => `${model.pipes[pipe]}, on a ${owner.startsWith("AIC") ? "cube" : "vector"} core`;
const pipeChip = (owner, pipe) =>
  coloured(element("span", { className: "pipe", title: pipeMeaning(owner, pipe) }, `${owner} ${pipe}`), pipe);

function meter(share, colour) {
  const node = element("span", { className: "meter" }, share >= 0.0005 && percent(share));
  node.style.setProperty("--share", `${100 * Math.min(share, 1)}%`);
  return coloured(node, colour);
}

function table(headings, rows, className = "") {
  const row = (tag, cells) => element("tr", {}, cells.map((cell) => element(tag, {}, cell)));
  return element("table", { className }, headings && row("th", headings), rows.map((cells) => row("td", cells)));
}

// The list is one stop for Tab. The two `keys` move along it, and Enter or Space clicks.
function asKeyboardList(items, keys) {
  items.forEach((item, index) => {
    item.tabIndex = index ? -1 : 0;
    item.onfocus = () => items.forEach((each) => { each.tabIndex = each === item ? 0 : -1; });
    item.onkeydown = (press) => {
      const target = { [keys[0]]: index - 1, [keys[1]]: index + 1, Home: 0, End: items.length - 1 }[press.key];
      if (press.altKey || (target === undefined && !["Enter", " "].includes(press.key))) return;
      press.preventDefault();
      if (target === undefined) item.click();
      else items[target]?.focus();
    };
  });
  return items;
}
