// A small chart of the bridge's recent calls.

import { h, replace, svg } from "./dom.js";
import { duration } from "./words.js";

const height = 100, fewestPoints = 24;

/** Returns a round number that is at least value. */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(value || 1));
  return power * ([1, 2, 5, 10].find((step) => step * power >= value) ?? 10);
}

/**
 * Returns a chart and the function that gives it its points. Each series is
 * {field, label, tone}, and the first is the headline. With gaps, a step
 * without calls has no value.
 */
export function chart({ title, series, format, gaps = false }) {
  const readout = h("div.row.readout"), axis = h("div.row.quiet.axis");
  const plot = svg("svg", { class: "plot", role: "img", "aria-label": title, preserveAspectRatio: "none" });
  let points = [], pointed;
  const hasValue = (point) => !gaps || point.rate > 0;

  function lines({ field, tone }, top, headline) {
    const at = (point, x) => `${x} ${height - (height * point[field]) / top}`;
    const line = points.map((point, x) => (!hasValue(point) ? "" : (x > 0 && hasValue(points[x - 1]) ? "L" : "M") + at(point, x))).join("");
    const alone = (x) => [points[x - 1], points[x + 1]].every((neighbour) => !neighbour || !hasValue(neighbour));
    return (headline || points.some((point) => point[field])) && svg("g", { class: tone },
      headline && !gaps && svg("path", { class: "area", d: `${line}V${height}H0Z` }),
      svg("path", { d: line }),
      svg("path", { class: "dots", d: points.map((point, x) => (hasValue(point) && alone(x) ? `M${at(point, x)}h0` : "")).join("") }));
  }

  const legend = (point) => series.map(({ field, label, tone }, i) => i === 0
    ? [h("span.figure", format(point[field])), h(`span.quiet.legend.${tone}`, label)]
    : h(`span.quiet.legend.${tone}`, `${label}: ${format(point[field])}`));

  function draw() {
    const width = points.length - 1, shown = points[pointed] ?? points.findLast(hasValue);
    const top = ceiling(Math.max(...points.flatMap((point) => series.map(({ field }) => point[field]))));
    plot.setAttribute("viewBox", `0 0 ${width} ${height}`);
    replace(plot,
      [0, height / 2, height].map((y) => svg("line", { x2: width, y1: y, y2: y })),
      series.map((one, i) => lines(one, top, i === 0)).reverse(),
      points[pointed] && svg("line", { class: "cursor", x1: pointed, x2: pointed, y2: height }));
    replace(readout, shown && hasValue(shown) ? legend(shown) : h("span.quiet", "No calls"), shown && h("span.quiet.push.axis", format(top)));
    replace(axis,
      h("span", `${duration((new Date(points[1].at) - new Date(points[0].at)) * points.length)} ago`),
      h("span.push", points[pointed] ? new Date(shown.at).toLocaleTimeString() : "now"));
  }

  plot.addEventListener("pointermove", ({ clientX }) => {
    const { left, width } = plot.getBoundingClientRect();
    pointed = Math.round(((clientX - left) / width) * (points.length - 1));
    if (points.length) draw();
  });
  plot.addEventListener("pointerleave", () => {
    pointed = undefined;
    if (points.length) draw();
  });

  function show(history) {
    // The time before the first call would squeeze a young bridge's line into a corner.
    const first = history.findIndex((point) => point.rate > 0);
    points = history.slice(first < 0 ? 0 : Math.min(first, history.length - fewestPoints));
    draw();
  }
  return [h("section.card.chart.stack", h("h2", title), readout, plot, axis), show];
}
