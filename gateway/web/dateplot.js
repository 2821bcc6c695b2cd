// When the page was written: its likeliest year, its 80% interval, and the whole distribution if there is one.

import { html, svg } from "./dom.js";

const [WIDTH, AXIS, MARGIN, TOP] = [420, 50, 22, 6];

function curveOf(distribution) {
  if (!distribution?.chances?.length) return [];
  const { first_year, step_years, chances } = distribution;
  const peak = Math.max(...chances);
  const points = chances.map((chance, index) => ({ year: first_year + (index + 0.5) * step_years, height: chance / peak }));
  const shows = ({ height }) => height > 0.01;
  return points.slice(Math.max(0, points.findIndex(shows) - 1), points.findLastIndex(shows) + 2);
}

export function datePlot(dating) {
  if (!dating) return html("p", { class: "quiet" }, "No date was estimated.");
  const { year, earliest, latest } = dating;
  const curve = curveOf(dating.distribution);
  const years = [earliest - 25, latest + 25, ...curve.map((point) => point.year)];
  const step = [50, 100, 200, 500].find((each) => Math.max(...years) - Math.min(...years) <= 7 * each) ?? 1000;
  const [first, last] = [Math.floor(Math.min(...years) / step) * step, Math.ceil(Math.max(...years) / step) * step];
  const x = (at) => MARGIN + ((at - first) / (last - first)) * (WIDTH - 2 * MARGIN);
  const ticks = Array.from({ length: (last - first) / step + 1 }, (_, index) => first + index * step);
  const outline = curve.length && [{ ...curve[0], height: 0 }, ...curve, { ...curve.at(-1), height: 0 }];
  const caption = `About ${year}; with a chance of 80%, ${earliest} to ${latest}`;
  return html(
    "figure",
    { class: "date" },
    html("figcaption", {}, caption),
    svg(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${AXIS + 20}`, role: "img", "aria-label": caption },
      svg("rect", { class: "interval", x: x(earliest), y: TOP, width: x(latest) - x(earliest), height: AXIS - TOP }),
      outline
        ? svg("polygon", {
            class: "distribution",
            points: outline.map((point) => `${x(point.year)},${AXIS - point.height * (AXIS - TOP)}`).join(" "),
          })
        : null,
      svg("path", { class: "year", d: `M${x(year)} ${TOP}V${AXIS}` }),
      svg("path", { class: "axis", d: `M${x(first)} ${AXIS}H${x(last)}${ticks.map((at) => `M${x(at)} ${AXIS}v4`).join("")}` }),
      ticks.map((at) => svg("text", { x: x(at), y: AXIS + 17 }, String(at))),
    ),
  );
}
