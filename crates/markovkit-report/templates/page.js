"use strict";

const isNarrow = innerWidth < 500;
const axis = {
  automargin: true,
  gridcolor: "#edf0f4",
  linecolor: "#c5ccd4",
  zeroline: false,
  zerolinecolor: "#9aa3ad",
  title: { font: { color: "#59636e" }, standoff: 8 },
};
const template = {
  layout: {
    font: { family: getComputedStyle(document.body).fontFamily, size: isNarrow ? 10 : 12, color: "#1f2730" },
    margin: { l: 8, r: 12, t: 24, b: 8 },
    legend: { orientation: "h", traceorder: "normal", x: 0, y: 1, yanchor: "bottom", itemsizing: "constant" },
    hoverlabel: { bgcolor: "#fff", bordercolor: "#c5ccd4", font: { color: "#1f2730" } },
    hovermode: "closest",
    xaxis: axis,
    yaxis: axis,
  },
};
const config = {
  responsive: true,
  displaylogo: false,
  modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
};

function add(parent, tag, className, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.className = className;
  element.textContent = text;
  return element;
}

function show(container, charts) {
  container.querySelectorAll(".chart").forEach(Plotly.purge);
  container.replaceChildren();
  // All frames come first, since each one's width depends on its neighbours.
  const plots = charts.map((chart) => {
    const figure = add(container, "figure", chart.wide ? "wide" : "");
    add(figure, "h3", "", chart.title);
    add(figure, "p", "note", chart.note);
    const plot = add(add(figure, "div", "scroll"), "div", "chart");
    plot.style.height = `${chart.layout.height ?? 340}px`;
    plot.style.minWidth = `${chart.layout.meta?.narrowest ?? 0}px`;
    return plot;
  });
  charts.forEach(({ data, layout: { height, ...layout } }, index) => {
    Plotly.newPlot(plots[index], structuredClone(data), { template, ...structuredClone(layout) }, config);
  });
}

for (const gallery of document.querySelectorAll(".gallery")) {
  const views = JSON.parse(gallery.querySelector("script").textContent);
  const [container, picker] = [gallery.querySelector(".charts"), gallery.querySelector("select")];
  const update = () => show(container, views[picker?.selectedIndex ?? 0]);
  picker?.addEventListener("change", update);
  update();
}
