// The Findings tab. Prose wraps at the tab's width, and code stays whole.

const isOnChart = ({ instructions }) => instructions.some(Boolean);

function findingsPanel(launch, page) {
  if (!launch.findings.length) return [paragraph("This launch has no findings.")];
  return launch.findings.map((finding) => {
    const { severity, kind, kernel, count, message, hint, sites } = finding;
    const title = `${severity}[${kind}]${kernel ? ` in ${kernel}` : ""}${count > 1 ? ` (${whole(count)} times)` : ""} `;
    return element("div", { className: `finding ${severity}` },
      subheading(title, isOnChart(finding) && link("show on the chart", () => page.selection.markFinding(finding))),
      prose(message),
      sites.map((site, index) => findingSite(site, finding.events[index], page)),
      prose(finding.shares_fix ? "fix: the same as above." : `fix: ${hint}`));
  });
}

// Indented lines are code to copy.
function prose(text) {
  return text.match(/^ .*(\n .*)*|^.+/gm).map((piece) => {
    const [indent] = piece.match(/^ */);
    return indent ? element("pre", {}, piece.replace(new RegExp(`^${indent}`, "gm"), "")) : element("p", {}, piece);
  });
}

function findingSite({ file, line, core, pipe, note, text, called_from: calls }, event, page) {
  const { selection } = page, place = [file, line];
  return element("div", {},
    link(placeName(place), () => (event ? selection.jump(event, place) : selection.markLine(place))),
    core && pipe in model.pipes && [pipeChip(core, pipe), " "], note,
    calls.map((call) => [faint(", called from "), link(placeName([call.file, call.line]), () => selection.markLine([call.file, call.line]))]),
    text && element("pre", {}, text));
}
