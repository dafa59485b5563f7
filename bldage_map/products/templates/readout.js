// The pixels' values: what the map says at the pointer, the layers painted from them, and the doubtful shots.
const KEPT_LABEL = 100;
const SHOT_ZOOM = 12;

async function unpack({ data, size, offset }) {
  const text = atob(data);
  const deflated = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  const stream = new Blob([deflated]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = await new Response(stream).arrayBuffer();
  const values = size === 1 ? new Uint8Array(bytes) : new Uint16Array(bytes);
  return index => values[index] + offset;
}

// For each plane, a function from a pixel of the picture to its value, which is NaN where nothing is mapped.
async function unpackPlanes() {
  const { mapped, ...others } = planes;
  const bits = await unpack(mapped);
  const places = new Int32Array(frame.width * frame.height);
  let count = 0;
  for (let pixel = 0; pixel < places.length; pixel++) {
    places[pixel] = bits(pixel >> 3) & (128 >> (pixel & 7)) ? count++ : -1;
  }
  const values = {};
  for (const [name, plane] of Object.entries(others)) {
    const valueAt = await unpack(plane);
    values[name] = pixel => places[pixel] < 0 ? NaN : valueAt(places[pixel]);
  }
  return values;
}
const unpacked = unpackPlanes();

function degrees(x, y) {
  const { rowStep, colStep, latitudes, longitudes } = frame.lattice;
  const row = clamp(Math.floor(y / rowStep), 0, latitudes.length - 2);
  const col = clamp(Math.floor(x / colStep), 0, latitudes.length - 2);
  const between = (first, second, part) => first + (second - first) * part;
  const along = line => between(line[col], line[col + 1], x / colStep - col);
  const at = table => between(along(table[row]), along(table[row + 1]), y / rowStep - row);
  const longitude = (at(longitudes) + 540) % 360 - 180;
  return `Lat ${at(latitudes).toFixed(5)}, lon ${longitude.toFixed(5)}`;
}

function describe(values, pixel) {
  if (!values.class(pixel)) return ["No building found, or not mapped"];
  const confidence = values.confidence?.(pixel);
  let period = `Mapped as ${names[values.class(pixel) - 1]}`;
  if (confidence === KEPT_LABEL) period += " (from its known date)";
  if (confidence < KEPT_LABEL) period += ` (${confidence}% sure)`;
  const [year, low, high] = ["year", "low", "high"].map(name => values[name]?.(pixel));
  if (!year) return [period];
  return [period, low === high ? `Year ${year}` : `Year about ${year}, likely ${low} to ${high}`];
}

async function read({ x, y }) {
  const values = await unpacked;
  const { step, width, height } = frame;
  const col = Math.floor(x / step);
  const row = Math.floor(y / step);
  const inside = col >= 0 && col < width && row >= 0 && row < height;
  const square = { x: col * step, y: row * step, width: step, height: inside ? step : 0 };
  for (const [name, value] of Object.entries(square)) byId("picked").setAttribute(name, value);
  const lines = [...describe(values, row * width + col), degrees(square.x + 0.5, square.y + 0.5)];
  byId("readout").textContent = inside ? lines.join("\n") : "Outside the map";
}

function placeOfShot(number) {
  const { e: x, f: y } = byId(`mark-${number}`).transform.baseVal[0].matrix;
  return { x, y };
}

let chosenShot = null;
async function chooseShot(number) {
  chosenShot = number;
  for (const element of document.querySelectorAll(".chosen")) element.classList.remove("chosen");
  if (!number) return;
  const row = byId(`doubtful-${number}`);
  row.classList.add("chosen");
  byId(`mark-${number}`).classList.add("chosen");
  byId("marks").append(byId(`mark-${number}`));
  await read(placeOfShot(number));
  const [, dated, looks, place] = [...row.cells].map(cell => cell.textContent);
  const link = Object.assign(document.createElement("a"), { href: `#${row.id}`, textContent: "See it in the list" });
  byId("readout").replaceChildren(`No. ${number}: dated ${dated}, but looks like ${looks}\n${place}\n`, link);
}

// A chosen shot holds the readout, so that its link can be reached. A click elsewhere lets go.
drawing.addEventListener("pointermove", event => {
  if (event.pointerType === "mouse" && !chosenShot) read(placeAt(event));
});
drawing.addEventListener("click", event => {
  if (dragged) return;
  chooseShot(event.target.closest("[data-number]")?.dataset.number);
  if (!chosenShot) read(placeAt(event));
});
for (const button of document.querySelectorAll("#doubtful button")) {
  button.onclick = () => {
    const { x, y } = placeOfShot(button.value);
    lookAt(x, y, Math.max(SHOT_ZOOM, fittedZoom()));
    chooseShot(button.value);
    viewer.scrollIntoView({ block: "center" });
  };
}

const channels = hex => [1, 3, 5].map(start => parseInt(hex.slice(start, start + 2), 16));

function confidenceColour(percent) {
  if (percent > KEPT_LABEL) return null;
  return channels(confidenceColours[Math.min(Math.floor(percent / 20), confidenceColours.length - 1)]);
}

function yearColour(year) {
  if (!year) return null;
  const { years, colours } = yearKey;
  const next = years.findIndex(stop => stop >= year);
  if (next <= 0) return channels(colours.at(next));
  const part = (year - years[next - 1]) / (years[next] - years[next - 1]);
  const above = channels(colours[next]);
  return channels(colours[next - 1]).map((below, index) => below + (above[index] - below) * part);
}

async function paint(layer, colourOf) {
  const valueAt = (await unpacked)[layer];
  const picture = new ImageData(frame.width, frame.height);
  const colours = [];
  for (let pixel = 0; pixel < frame.width * frame.height; pixel++) {
    const value = valueAt(pixel);
    if (Number.isNaN(value)) continue;
    const colour = colours[value] ??= colourOf(value);
    if (!colour) continue;
    picture.data.set(colour, 4 * pixel);
    picture.data[4 * pixel + 3] = 255;
  }
  const canvas = Object.assign(document.createElement("canvas"), { width: frame.width, height: frame.height });
  canvas.getContext("2d").putImageData(picture, 0, 0);
  drawing.querySelector(`.of-${layer}`).setAttribute("href", canvas.toDataURL());
}
for (const [layer, colourOf] of Object.entries({ year: yearColour, confidence: confidenceColour })) {
  byId(`show-${layer}`)?.addEventListener("change", () => paint(layer, colourOf), { once: true });
}
