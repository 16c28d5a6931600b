// Draws the charts that monitor/pages/charts.py describes, and keeps a live page fresh.
"use strict";

const REFRESH_MS = 5000;
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const plots = new Map();

function say(value, { share, sign = "" }, notation = "standard") {
  const options = { notation, maximumSignificantDigits: 4, style: share ? "percent" : "decimal" };
  return (value < 0 ? "-" : "") + sign + Math.abs(value).toLocaleString("en-US", options);
}

// A tick gets as many digits as it takes to tell it from its neighbours.
function ticks(format) {
  return (_, values) => {
    const short = values.map((value) => say(value, format, "compact"));
    const exact = values.map((value) => value.toLocaleString("en-US", { maximumSignificantDigits: 12 }));
    return new Set(short).size === short.length ? short : exact;
  };
}

function overlay(plot, chart) {
  const { ctx, bbox } = plot;
  const x = (value) => plot.valToPos(value, "x", true);
  const y = (value) => plot.valToPos(value, "y", true);
  const rule = (x0, y0, x1, y1, tone) => {
    ctx.strokeStyle = colour(tone);
    ctx.beginPath();
    ctx.moveTo(x0, y0);
    ctx.lineTo(x1, y1);
    ctx.stroke();
  };
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  ctx.fillStyle = `${colour("red")}1a`;
  ctx.beginPath();
  for (const [from, to] of chart.incidents) ctx.rect(x(from), bbox.top, Math.max(x(to) - x(from), 2), bbox.height);
  ctx.fill();
  ctx.lineWidth = devicePixelRatio;
  ctx.setLineDash([5 * devicePixelRatio, 4 * devicePixelRatio]);
  if (chart.baseline !== null) rule(bbox.left, y(chart.baseline), bbox.left + bbox.width, y(chart.baseline), "faint");
  if (chart.diagonal) rule(x(0), y(0), x(1), y(1), "grey");
  const upright = (at, tone) => at !== null && rule(x(at), bbox.top, x(at), bbox.top + bbox.height, tone);
  upright(chart.mark, "faint");
  ctx.setLineDash([]);
  upright(chart.best, "green");
  ctx.restore();
}

function readingAt(chart, i) {
  if (i === null || chart.y[i] === null) return "";
  const when = () => `${new Date(chart.x[i] * 1000).toISOString().slice(0, 19).replace("T", " ")} UTC`;
  const place = chart.names?.[i] ?? (chart.x_format.time ? when() : say(chart.x[i], chart.x_format));
  const ends = [chart.lower?.[i], chart.upper?.[i]].filter(Number.isFinite).map((end) => say(end, chart.y_format));
  return `${place}: ${say(chart.y[i], chart.y_format)}${ends.length === 2 ? ` (${ends.join(" to ")})` : ""}`;
}

function heightRange(chart) {
  return (_, low, high) => {
    if (chart.y_range) return chart.y_range;
    // One very wide interval is cut off, or it would flatten the line.
    const values = chart.y.filter(Number.isFinite);
    const [least, most] = [Math.min(...values), Math.max(...values)];
    const room = most - least || Infinity;
    const all = [Math.max(low, least - room), Math.min(high, most + room), chart.baseline ?? least, chart.bars ? 0 : least];
    const [from, to] = uPlot.rangeNum(Math.min(...all), Math.max(...all), 0.1, true);
    return [from, chart.y_format.share && high <= 1 ? Math.min(to, 1 + (1 - from) / 50) : to];
  };
}

function draw(element, size) {
  const chart = JSON.parse(element.dataset.chart);
  const blue = colour("blue");
  const reading = Object.assign(document.createElement("div"), { className: "reading" });
  const axis = { stroke: colour("faint"), font: "11px system-ui", ticks: { show: false }, grid: { stroke: colour("line"), width: 1 } };
  const lone = chart.y.flatMap((y, i) => (y !== null && (chart.y[i - 1] ?? chart.y[i + 1] ?? null) === null ? [i] : []));
  const line = { stroke: blue, width: 1.75, points: { show: false, filter: () => lone, size: 5, fill: blue } };
  const bars = { fill: `${blue}b0`, width: 0, points: { show: false }, paths: uPlot.paths.bars({ size: [0.9] }) };
  const edge = { stroke: "transparent", width: 0, points: { show: false } };
  const banded = chart.lower !== null;
  const days = [[365 * 86400, "{YYYY}"], [28 * 86400, "{MMM} {YYYY}"], [86400, "{D} {MMM}"], [60, "{HH}:{mm}"], [0.001, "{HH}:{mm}:{ss}"]];
  const half = chart.bars ? (chart.x[1] - chart.x[0]) / 2 : 0;
  const options = {
    ...size,
    padding: [16, 16, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC"),
    scales: {
      x: { time: Boolean(chart.x_format.time), range: (_, from, to) => chart.x_range ?? [from - half, to + half] },
      y: { range: heightRange(chart) },
    },
    axes: [
      { ...axis, size: 26, space: size.width < 500 && chart.x.at(-1) - chart.x[0] < 86400 ? 56 : 72, grid: { show: false }, values: chart.x_format.time ? days : ticks(chart.x_format) },
      { ...axis, size: (_, texts) => 14 + 7 * Math.max(4, ...(texts ?? []).map((text) => text.length)), values: ticks(chart.y_format) },
    ],
    series: [{}, chart.bars ? bars : line, ...(banded ? [edge, edge] : [])],
    bands: banded ? [{ series: [2, 3], fill: `${blue}22` }] : [],
    hooks: {
      draw: [(plot) => overlay(plot, chart)],
      setCursor: [(plot) => (reading.textContent = readingAt(chart, plot.cursor.idx ?? null))],
    },
  };
  const plot = new uPlot(options, [chart.x, chart.y, ...(banded ? [chart.upper, chart.lower] : [])], element);
  element.append(reading);
  return plot;
}

// A chart is drawn when it first has a width, so a report's hidden views cost nothing.
const sizes = new ResizeObserver((entries) => {
  for (const { target, contentRect: { width, height } } of entries) {
    if (!width) continue;
    if (plots.has(target)) plots.get(target).setSize({ width, height });
    else plots.set(target, draw(target, { width, height }));
  }
});

function watchCharts() {
  sizes.disconnect();
  plots.forEach((plot) => plot.destroy());
  plots.clear();
  document.querySelectorAll("[data-chart]").forEach((element) => sizes.observe(element));
}

// What the reader has opened, scrolled or focused stays so.
function replaceWith(fresh) {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const opened = all("details").map((element) => element.open);
  const scrolled = all(".scroll").map((element) => [element.scrollLeft, element.scrollTop]);
  const focused = all("a, summary").indexOf(document.activeElement);
  const position = [scrollX, scrollY];
  for (const part of ["main", ".top"]) document.querySelector(part).replaceWith(fresh.querySelector(part));
  all("details").forEach((element, i) => (element.open = opened[i] ?? false));
  all(".scroll").forEach((element, i) => element.scrollTo(...(scrolled[i] ?? [0, 0])));
  all("a, summary")[focused]?.focus({ preventScroll: true });
  scrollTo(...position);
  watchCharts();
}

async function refresh() {
  const lost = document.getElementById("lost");
  try {
    if (!document.hidden) {
      const reply = await fetch(location.href, { signal: AbortSignal.timeout(3 * REFRESH_MS) });
      const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
      lost.hidden = fresh.getElementById("lost") !== null; // A proxy's own page has none.
      if (lost.hidden && getSelection().isCollapsed) replaceWith(fresh);
    }
  } catch {
    lost.hidden = false;
  }
  setTimeout(refresh, REFRESH_MS);
}

watchCharts();
if (document.getElementById("lost")) setTimeout(refresh, REFRESH_MS);
