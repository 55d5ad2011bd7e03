// Draws the figures of {% chart %}. Only pages that have one load Plotly.
const drawn = new Map();

const plotly = new Promise((resolve, reject) => {
  // As it loads, Plotly adds an inline stylesheet for maps. We draw none, and the security policy forbids it.
  document.head.appendChild = (node) => {
    if (!(node instanceof HTMLStyleElement && node.textContent)) document.head.append(node);
    return node;
  };
  const script = Object.assign(document.createElement("script"), { src: document.body.dataset.plotly });
  script.addEventListener("error", reject);
  script.addEventListener("load", () => {
    delete document.head.appendChild;
    resolve(window.Plotly);
  });
  document.head.append(script);
});

/** Parses JSON, turning each "var(--name)" into the colour that it has in the current theme. */
function withColours(json, probe) {
  return JSON.parse(json, (_, value) => {
    if (typeof value !== "string" || !/^var\(--[\w-]+\)$/.test(value)) return value;
    probe.style.color = value;
    return getComputedStyle(probe).color;
  });
}

const axis = { automargin: true, gridcolor: "var(--border)", linecolor: "var(--border-strong)", zeroline: false, fixedrange: true, title: { standoff: 10 } };
const template = JSON.stringify({
  layout: {
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "var(--muted)" },
    colorway: [1, 2, 3, 4, 5, 6, 7, 8].map((n) => `var(--series-${n})`),
    margin: { l: 8, r: 8, t: 8, b: 8 },
    xaxis: { ...axis, showgrid: false, showline: true },
    yaxis: { ...axis, ticklabelstandoff: 6 },
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal" },
    hoverlabel: { bgcolor: "var(--surface)", bordercolor: "var(--border-strong)", font: { color: "var(--text)" }, namelength: -1 },
    bargap: 0.3,
    barcornerradius: 2,
  },
  data: { bar: [{ marker: { line: { width: 0 } } }] },
});

async function draw(chart) {
  const [source, plot] = chart.children;
  const { data, layout } = withColours(source.textContent, chart);
  const themed = { template: withColours(template, chart), ...layout };
  await (await plotly).react(plot, data, themed, { displayModeBar: false, responsive: true, showTips: false });
  if (drawn.get(chart)) return;
  drawn.set(chart, plot);
  // A trace's `meta: {links: [...]}` makes each of its points lead to the rows behind it.
  plot.on("plotly_click", ({ points: [point] }) => {
    const link = point.data.meta?.links?.[point.pointNumber]?.replaceAll("&amp;", "&");
    if (link && new URL(link, location).origin === location.origin) location.assign(link);
  });
}

export function drawNew() {
  for (const [chart, plot] of drawn) {
    if (chart.isConnected) continue;
    if (plot) window.Plotly.purge(plot);
    drawn.delete(chart);
  }
  for (const chart of document.querySelectorAll("[data-chart]")) {
    if (drawn.has(chart)) continue;
    drawn.set(chart, null);
    draw(chart);
  }
}

document.addEventListener("themechange", () => drawn.forEach((_, chart) => draw(chart)));
