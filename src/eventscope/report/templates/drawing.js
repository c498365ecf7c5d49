// Each chart's spec is the JSON that follows it. With `ast`, Vega interprets its expressions, as the
// page's security policy forbids compiling them.
(async () => {
  const options = { mode: "vega-lite", renderer: "svg", actions: false, ast: true };
  for (const chart of document.querySelectorAll(".chart")) {
    await new Promise((resume) => setTimeout(resume)); // The findings are painted meanwhile.
    const spec = JSON.parse(chart.nextElementSibling.textContent);
    const { view } = await vegaEmbed(chart, spec, options);
    if (chart.closest(".zooming")) joinZoom(view, spec);
    chart.classList.add("drawn");
  }
})();
