// Each chart's spec is the JSON that follows it. With `ast`, Vega interprets its expressions, as the
// page's security policy forbids compiling them.
for (const chart of document.querySelectorAll(".chart")) {
  const spec = JSON.parse(chart.nextElementSibling.textContent);
  const options = { mode: "vega-lite", renderer: "svg", actions: false, ast: true };
  vegaEmbed(chart, spec, options).then(() => chart.classList.add("drawn"));
}
