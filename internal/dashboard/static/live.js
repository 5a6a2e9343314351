// Keeps the page up to date, and handles zooming and labels. The server draws everything.

const main = document.querySelector("main");
const offline = document.getElementById("offline");
const pause = 1000; // milliseconds between updates

let version = "";
let pressed = false; // replacing what is under a pressed pointer would lose the click

function chartWidth() {
  const style = getComputedStyle(main);
  const inset = parseFloat(style.paddingLeft) + parseFloat(style.getPropertyValue("--pad")) + 1;
  return Math.round(main.clientWidth - 2 * inset);
}

function replace(region, fresh) {
  const scrolled = [...region.querySelectorAll("[data-scroll]")].map((box) => [box.dataset.scroll, box.scrollLeft, box.scrollTop]);
  const focused = region.contains(document.activeElement) && document.activeElement.getAttribute("href");
  region.replaceChildren(...fresh.childNodes);
  for (const [name, left, top] of scrolled) region.querySelector(`[data-scroll="${name}"]`)?.scrollTo(left, top);
  if (focused) [...region.querySelectorAll("a")].find((a) => a.getAttribute("href") === focused)?.focus({ preventScroll: true });
}

async function update() {
  const width = chartWidth();
  document.cookie = `buffet-width=${width}; path=/; samesite=strict`;
  const response = await fetch(location.origin + location.pathname + location.search, {
    headers: { "Buffet-Width": width, "If-None-Match": version },
    signal: AbortSignal.timeout(10000),
  });
  if (response.status >= 500 || response.status === 401) throw new Error("Buffet cannot read its results");
  if (!response.ok) return;
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
  if (fresh.dataset.view !== main.dataset.view) return location.reload();
  if (pressed || !getSelection().isCollapsed) return;
  version = response.headers.get("ETag") ?? "";
  for (const region of main.querySelectorAll("[data-live]")) {
    const next = fresh.querySelector(`[data-live="${region.dataset.live}"]`);
    if (next && !next.isEqualNode(region)) replace(region, next);
  }
  main.dataset.width = width;
}

async function keepUpdating() {
  let lastHeard = new Date();
  if (Number(main.dataset.width) === chartWidth()) await new Promise((wake) => setTimeout(wake, pause));
  for (;;) {
    const started = performance.now();
    try {
      if (!document.hidden) await update();
      lastHeard = new Date();
      offline.hidden = true;
    } catch (error) {
      const cause = error.name === "Error" ? error.message : "Buffet does not answer";
      offline.textContent = `${cause}. This page is as it was at ${lastHeard.toLocaleTimeString()}, and keeps trying.`;
      offline.hidden = false;
    }
    // A page that is slow to draw is drawn less often, so watching never starves the pipeline.
    await new Promise((wake) => setTimeout(wake, Math.min(5000, Math.max(pause, 4 * (performance.now() - started)))));
  }
}

// shareAt says how far across a figure's data a pointer is, from 0 to 1.
function shareAt(figure, event) {
  const box = figure.getBoundingClientRect();
  const left = Number(figure.dataset.left);
  const share = ((event.clientX - box.left) / box.width - left) / (figure.dataset.right - left);
  return Math.max(0, Math.min(1, share));
}

function dragToZoom(figure, down) {
  const [from, to, left, right] = ["from", "to", "left", "right"].map((name) => Number(figure.dataset[name]));
  const selection = figure.appendChild(Object.assign(document.createElement("div"), { className: "selection" }));
  const ends = (event) => [shareAt(figure, down), shareAt(figure, event)].sort((a, b) => a - b);
  figure.setPointerCapture(down.pointerId);
  figure.onpointermove = (event) => {
    const [start, end] = ends(event);
    selection.style.left = `${100 * (left + start * (right - left))}%`;
    selection.style.width = `${100 * (end - start) * (right - left)}%`;
  };
  figure.onlostpointercapture = () => {
    selection.remove();
    figure.onpointermove = figure.onpointerup = null;
  };
  figure.onpointerup = (event) => {
    const [start, end] = ends(event);
    if (end - start > 0.01) location.search = `from=${Math.floor(from + start * (to - from))}&to=${Math.ceil(from + end * (to - from))}`;
  };
}

// channelAt returns the channel of the heat map's column under a pointer.
function channelAt(event) {
  const figure = event.target.closest("[data-channels] figure");
  if (!figure) return null;
  const names = JSON.parse(figure.parentElement.dataset.channels);
  const number = Math.min(names.length - 1, Math.floor(shareAt(figure, event) * names.length));
  return { figure, number, name: names[number] };
}

async function saveLabel(form) {
  const { feed, source = 0, alarmRow = 0 } = form.dataset;
  const output = form.querySelector("output");
  output.value = "Saving…";
  try {
    const response = await fetch(`${location.origin}/api/v1/feeds/${feed}/labels`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ source: Number(source), alarm_row: Number(alarmRow), name: form.elements.name.value, fault: form.elements.fault?.checked }),
    });
    output.value = response.ok ? "Saved." : `Not saved: ${(await response.json()).error}.`;
  } catch {
    output.value = "Not saved: Buffet does not answer.";
  }
}

main.addEventListener("pointerdown", (event) => {
  pressed = event.button === 0;
  const figure = event.target.closest("figure[data-from]");
  if (figure && pressed) dragToZoom(figure, event);
});
for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => (pressed = false));
main.addEventListener("pointermove", (event) => {
  const channel = channelAt(event);
  if (channel) channel.figure.title = channel.name;
});
main.addEventListener("click", (event) => {
  const channel = channelAt(event);
  if (channel) location.pathname += `/channels/${channel.number}`;
});
main.addEventListener("submit", (event) => {
  if (!event.target.matches(".label")) return;
  event.preventDefault();
  saveLabel(event.target);
});

keepUpdating();
