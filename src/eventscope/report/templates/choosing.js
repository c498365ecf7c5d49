// Choosing a label shows its panel, and lights its arcs and the labels at their other ends.
for (const explorer of document.querySelectorAll(".explorer")) {
  const choices = [...explorer.querySelectorAll("input")];
  const show = () => {
    const chosen = choices.find((choice) => choice.checked).value;
    const near = new Set();
    for (const arc of explorer.querySelectorAll(".arc")) {
      const ends = [arc.dataset.cause, arc.dataset.effect];
      if (arc.classList.toggle("lit", ends.includes(chosen))) ends.forEach((end) => near.add(end));
    }
    for (const choice of choices) choice.parentElement.classList.toggle("near", near.has(choice.value));
    for (const panel of explorer.querySelectorAll(".panel")) panel.hidden = panel.dataset.label !== chosen;
  };
  explorer.addEventListener("change", show);
  // On a phone the panel lies below the graph, where a tap would seem to do nothing.
  explorer.addEventListener("click", (event) => {
    const panels = explorer.querySelector(".panels");
    const isBelow = panels.getBoundingClientRect().top > innerHeight - 80;
    if (event.target.matches("input") && event.detail && isBelow) panels.scrollIntoView();
  });
  addEventListener("pageshow", show); // A browser may restore an earlier choice.
  show();
}

// Paper cannot be unfolded.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details.prints:not([open])");
  folded.forEach((details) => (details.open = true));
  addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)), { once: true });
});
