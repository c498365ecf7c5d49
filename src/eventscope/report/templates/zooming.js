// The timeline's charts share one `span`, which the mouse, fingers, keys and buttons all set.
const joinZoom = (() => {
  const figure = document.querySelector(".zooming");
  if (!figure) return null;
  const stage = figure.querySelector(".stage");
  const brush = figure.querySelector(".brush");
  const finest = Number(figure.dataset.finest);
  const views = [];
  let whole = [0, 1], span = whole, depths = [], frame = 0;

  const length = ([from, to]) => to - from;
  const within = (value, least, most) => Math.max(least, Math.min(value, most));
  const allowed = (wanted) => within(wanted, Math.min(8 * finest, length(whole)), length(whole));

  function show(from, to) {
    const wide = allowed(to - from);
    const start = within((from + to - wide) / 2, whole[0], whole[1] - wide);
    span = wide < length(whole) * 0.999 ? [start, start + wide] : whole;
    frame ||= requestAnimationFrame(draw);
  }

  async function draw() {
    const drawn = span;
    for (const view of views) await view.signal("span", drawn).runAsync();
    figure.querySelector(".per").textContent = depths[views[0].signal("depth")].per;
    figure.classList.toggle("zoomed", drawn !== whole);
    frame = drawn === span ? 0 : requestAnimationFrame(draw);
  }

  // `across` is the point that stays still, from 0 at the left edge to 1 at the right.
  function zoom(factor, across = 0.5, from = span) {
    const wide = allowed(length(from) * factor);
    const start = from[0] + (length(from) - wide) * across;
    show(start, start + wide);
  }
  const pan = (part, from = span) => show(...from.map((end) => end + part * length(from)));
  const plotLeft = () => views[0].origin()[0] + views[0].padding().left;
  const across = (x) => (x - stage.getBoundingClientRect().left - plotLeft()) / views[0].width();

  const actions = {
    in: () => zoom(0.5), out: () => zoom(2), reset: () => show(...whole),
    earlier: () => pan(-0.3), later: () => pan(0.3),
  };
  const keys = {
    "+": "in", "=": "in", "-": "out", 0: "reset", Escape: "reset", Home: "reset",
    ArrowLeft: "earlier", ArrowRight: "later",
  };

  function listenToPointers() {
    const down = new Map();
    let began; // the pointers' places and the span, when the last one went down or up
    const restart = () => (began = { places: [...down.values()], span });
    const mean = (places) => places.reduce((sum, place) => sum + place) / places.length;
    const selected = () => [began.places[0], ...down.values()].map((x) => within(x, 0, 1)).sort((a, b) => a - b);
    const selects = (event) => event.pointerType === "mouse" && !event.shiftKey;

    stage.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      down.set(event.pointerId, across(event.clientX));
      restart();
    });
    addEventListener("pointermove", (event) => {
      if (!down.has(event.pointerId)) return;
      down.set(event.pointerId, across(event.clientX));
      const places = [...down.values()];
      if (selects(event)) {
        const [from, to] = selected().map((x) => plotLeft() + x * views[0].width());
        brush.style.cssText = `left: ${from}px; width: ${to - from}px`;
        brush.hidden = to - from < 6;
        return;
      }
      const spread = (ends) => Math.max(Math.abs(length(ends)), 0.02);
      const wide = allowed(length(began.span) * (places[1] === undefined ? 1 : spread(began.places) / spread(places)));
      const start = began.span[0] + mean(began.places) * length(began.span) - mean(places) * wide;
      show(start, start + wide);
    });
    for (const type of ["pointerup", "pointercancel"]) {
      addEventListener(type, (event) => {
        if (!down.has(event.pointerId)) return;
        if (!brush.hidden) show(...selected().map((x) => span[0] + x * length(span)));
        brush.hidden = true;
        down.delete(event.pointerId);
        restart();
      });
    }
  }

  function listen() {
    listenToPointers();
    stage.addEventListener("dblclick", actions.reset);
    // A plain wheel still scrolls the page. A pinch on a trackpad comes as Ctrl and the wheel.
    stage.addEventListener("wheel", (event) => {
      if (event.ctrlKey || event.metaKey) zoom(2 ** within(event.deltaY / 80, -0.6, 0.6), across(event.clientX));
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(event.deltaX / views[0].width());
      else return;
      event.preventDefault();
    }, { passive: false });
    figure.addEventListener("keydown", (event) => {
      if (!(event.key in keys) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      actions[keys[event.key]]();
    });
    for (const button of figure.querySelectorAll("button")) button.addEventListener("click", actions[button.value]);
    for (const link of document.querySelectorAll("[data-from]")) {
      const [from, to] = [Number(link.dataset.from), Number(link.dataset.to)];
      link.addEventListener("click", () => show(from - (to - from), to + (to - from)));
    }
  }

  return (view, spec) => {
    if (views.push(view) > 1) return view.signal("span", span).runAsync();
    span = whole = view.signal("span");
    depths = spec.datasets.depths;
    listen();
  };
})();
