// Pan, zoom and scale bar for the report's map. Positions are in the raster's pixels.
const byId = id => document.getElementById(id);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const viewer = byId("viewer");
const drawing = byId("drawing");
const [focusLeft, focusTop, focusRight, focusBottom] = frame.focus;
const CLOSEST_ZOOM = 60;
const DRAG_PIXELS = 4;
const view = { zoom: 1, x: 0, y: 0 };

function fittedZoom() {
  return 0.94 * Math.min(viewer.clientWidth / (focusRight - focusLeft), viewer.clientHeight / (focusBottom - focusTop));
}

function draw() {
  // The middle of the view stays on the map, which therefore cannot be lost.
  view.x = clamp(view.x, focusLeft, focusRight);
  view.y = clamp(view.y, focusTop, focusBottom);
  const width = viewer.clientWidth / view.zoom;
  const height = viewer.clientHeight / view.zoom;
  drawing.setAttribute("viewBox", `${view.x - width / 2} ${view.y - height / 2} ${width} ${height}`);
  byId("marks").style.setProperty("--unit", 1 / view.zoom);
  drawScale();
}

function drawScale() {
  const most = 120 * frame.metres / view.zoom;
  const power = 10 ** Math.floor(Math.log10(most));
  const metres = power * [5, 2, 1].find(step => step * power <= most);
  byId("scale").style.width = `${metres / frame.metres * view.zoom}px`;
  byId("scale").textContent = metres >= 1000 ? `${metres / 1000} km` : `${metres} m`;
}

function lookAt(x, y, zoom) {
  Object.assign(view, { x, y, zoom });
  draw();
}

function fit() {
  lookAt((focusLeft + focusRight) / 2, (focusTop + focusBottom) / 2, fittedZoom());
}

// What lies under a point of the screen.
function placeAt({ clientX, clientY }) {
  const box = viewer.getBoundingClientRect();
  return {
    x: view.x + (clientX - box.left - box.width / 2) / view.zoom,
    y: view.y + (clientY - box.top - box.height / 2) / view.zoom,
  };
}

function scaleView(factor) {
  view.zoom = clamp(view.zoom * factor, fittedZoom(), Math.max(CLOSEST_ZOOM, fittedZoom()));
}

// Zooms, and brings what lay under one point of the screen to another.
function carry(from, to, factor = 1) {
  const held = placeAt(from);
  scaleView(factor);
  const now = placeAt(to);
  lookAt(view.x + held.x - now.x, view.y + held.y - now.y, view.zoom);
}

function zoomBy(factor) {
  scaleView(factor);
  draw();
}

// A plain wheel scrolls the page. A trackpad's pinch arrives as many small turns with Ctrl held.
drawing.addEventListener("wheel", event => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? event.deltaY : 16 * event.deltaY;
  carry(event, event, Math.exp(-clamp(pixels, -30, 30) / 100));
}, { passive: false });
drawing.addEventListener("dblclick", event => carry(event, event, 2));

let dragFrom = null;
let dragged = false;
drawing.addEventListener("pointerdown", event => {
  dragged = false;
  if (event.pointerType === "mouse" && event.button === 0) dragFrom = event;
});
addEventListener("pointermove", event => {
  if (!event.buttons) dragFrom = null;
  if (!dragFrom) return;
  dragged ||= Math.hypot(event.clientX - dragFrom.clientX, event.clientY - dragFrom.clientY) > DRAG_PIXELS;
  if (!dragged) return;
  carry(dragFrom, event);
  dragFrom = event;
});
addEventListener("pointerup", () => dragFrom = null);

// One finger scrolls the page, and two move the map.
function pinchOf({ touches }) {
  if (touches.length !== 2) return null;
  const [first, second] = touches;
  return {
    clientX: (first.clientX + second.clientX) / 2,
    clientY: (first.clientY + second.clientY) / 2,
    gap: Math.hypot(first.clientX - second.clientX, first.clientY - second.clientY) || 1,
  };
}

let lastPinch = null;
for (const name of ["touchstart", "touchmove", "touchend", "touchcancel"]) {
  drawing.addEventListener(name, event => {
    const pinch = pinchOf(event);
    if (pinch && event.cancelable) event.preventDefault();
    if (pinch && lastPinch && name === "touchmove") carry(lastPinch, pinch, pinch.gap / lastPinch.gap);
    lastPinch = pinch;
  }, { passive: false });
}

drawing.addEventListener("keydown", event => {
  const step = { ArrowLeft: [-60, 0], ArrowRight: [60, 0], ArrowUp: [0, -60], ArrowDown: [0, 60] }[event.key];
  if (!step) return;
  event.preventDefault();
  lookAt(view.x + step[0] / view.zoom, view.y + step[1] / view.zoom, view.zoom);
});
byId("zoom-in").onclick = () => zoomBy(1.6);
byId("zoom-out").onclick = () => zoomBy(1 / 1.6);
byId("zoom-fit").onclick = fit;
addEventListener("resize", () => zoomBy(1));
fit();
