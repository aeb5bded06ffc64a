// The 3D view: what it draws, its camera, and the hover box.

const FULL_DISC = 255;
const DOT = 70; // small enough to see a CAD model through
const WHITE = [255, 255, 255];
const TRIED_MODEL = [255, 196, 61];
const stage = byId("stage");
const bytes = (value) => ({ size: 4, value, normalized: true });
const channels = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
const isOfChosenObject = (part) => !chosen.object || ownerOf(part) === chosen.object.number;
const isSingledOut = (value) => chosen.value === undefined || value === undefined || value === chosen.value;
let models;

/** Beside the models, labelled points are dots, and white, so that the only colours are the scale's. */
function discs() {
  const { layer } = chosen;
  const palette = layer.colours.map(channels);
  const [showLabelled, showUnlabelled, showModels] = ["labelled", "unlabelled", "overlay"].map((id) => byId(id).checked);
  const colours = new Uint8Array(4 * grey.length);
  for (let point = 0; point < grey.length; point++) {
    const value = layer.values?.[point];
    const hasPart = normals[4 * point + 3] > 0;
    const standsOut = showModels ? hasPart && isOfChosenObject(pointParts[point]) : value >= 0;
    const colour = layer.values && standsOut && isSingledOut(value) && (showModels ? WHITE : palette[value]);
    for (let channel = 0; channel < 3; channel++) {
      colours[4 * point + channel] = colour ? colour[channel] : layer.values ? grey[point] : rgb[3 * point + channel];
    }
    const labelled = layer.values && !showModels ? colour : hasPart;
    const size = showModels && hasPart ? DOT : FULL_DISC;
    colours[4 * point + 3] = (labelled ? showLabelled : showUnlabelled) ? size : 0;
  }
  const attributes = { point: { size: 3, value: positions }, facing: bytes(normals), colour: bytes(colours) };
  const data = { length: 0, geometry: { attributes } };
  return grey.length > 0 && new Discs({ id: "scan", data, diameter: 1.5 * scene.spacing, pickable: true });
}

function facets() {
  const palette = scale.map(channels);
  const colours = new Uint8Array(4 * models.parts.length);
  models.parts.forEach((part, vertex) => {
    colours.set(chosen.move ? TRIED_MODEL : palette[models.steps[vertex]], 4 * vertex);
    colours[4 * vertex + 3] = isOfChosenObject(part) && isSingledOut(chosen.layer.partValues[part]) ? 255 : 0;
  });
  const attributes = { point: { size: 3, value: models.positions }, colour: bytes(colours) };
  const data = { length: 0, geometry: { attributes, indices: models.faces } };
  return new Facets({ id: "models", data, modelMatrix: chosen.move ?? null, pickable: true });
}

async function draw() {
  delete document.body.dataset.drawn;
  await sized;
  if (byId("overlay").checked) {
    models ??= {
      positions: await unpack(scene.overlay.positions, Float32Array),
      faces: await unpack(scene.overlay.faces, Uint32Array),
      parts: await unpack(scene.overlay.parts, Int32Array),
      steps: await unpack(scene.overlay.steps, Uint8Array),
    };
  }
  const showModels = models && byId("overlay").checked;
  byId("key").hidden = !showModels;
  const onAfterRender = () => (document.body.dataset.drawn = "");
  view.setProps({ layers: [discs(), showModels && facets()], onAfterRender });
}

// The camera

function camera({ box: [low, high], azimuth }, margin) {
  const [dx, dy, dz] = high.map((end, axis) => Math.max(end - low[axis], 0.3));
  const across = Math.hypot(dx, dy);
  const pixelsPerMetre = Math.min(stage.clientWidth / across, stage.clientHeight / (0.73 * across + 0.58 * dz));
  return {
    target: [(low[0] + high[0]) / 2, (low[1] + high[1]) / 2, low[2] + 0.35 * dz],
    rotationX: 42,
    rotationOrbit: -90 - azimuth,
    zoom: Math.log2(pixelsPerMetre / margin),
    minZoom: 0,
    maxZoom: 13,
  };
}

/** Point the camera at an object, or at the room. */
function frame(object) {
  view.setProps({ viewState: object?.box ? camera(object, 1.5) : camera(scene, 1.05) });
}

// The hover box

const partAt = ({ layer, index }) => (layer.id === "models" ? models.parts : pointParts)[index];
const nameOf = (number) => objectNumbered(number)?.name ?? `Object ${number}`;

const wrapping = (path) => element("span", {}, ...path.split(/(?<=\/)/).flatMap((name) => [name, element("wbr", {})]));

function labelRow(caption, { names, colours }, value) {
  return value >= 0 ? [caption, swatch(colours[value]), wrapping(names[value])] : [caption, quiet("none")];
}

function modelRows(vertex) {
  const [part, step] = [models.parts[vertex], models.steps[vertex]];
  const classes = scene.layers.find((layer) => layer.hover && layer.name === chosen.level && layer.partValues.length);
  const centimetres = (100 * farM * step) / (scale.length - 1);
  const distance = step < scale.length - 1 ? `${centimetres.toFixed(1)} cm` : `${centimetres} cm or more`;
  const object = objectNumbered(ownerOf(part));
  return [
    ["CAD model", [object.name, object.figures[0]?.join(" ")].filter(Boolean).join(" · ")],
    ...(classes ? [labelRow("Part", classes, classes.partValues[part])] : []),
    ...(chosen.move ? [] : [["To the scan", swatch(scale[step]), distance]]),
  ];
}

function pointRows(point) {
  const layers = scene.layers.filter((layer) => (layer.hover ? layer.name === chosen.level : layer === chosen.layer));
  const owner = ownerOf(pointParts[point]);
  if (owner === undefined && layers.every(({ values }) => values[point] < 0)) return [];
  return [
    ...(owner === undefined ? [] : [["Object", nameOf(owner)]]),
    ...layers.map((layer) => labelRow(layer.hover || layer.group, layer, layer.values[point])),
  ];
}

function describe({ layer, index }) {
  const rows = !layer || index < 0 ? [] : layer.id === "models" ? modelRows(index) : pointRows(index);
  byId("tip").replaceChildren(...pairs(rows));
  byId("tip").hidden = !rows.length;
}

const canvas = element("canvas", { tabIndex: 0, ariaLabel: "The scan in 3D. Arrow keys pan, and + and - zoom." });
stage.prepend(canvas);

const view = new deck.Deck({
  canvas,
  views: new deck.OrbitView({ orbitAxis: "Z", fovy: 30, near: 0.05 }),
  viewState: camera(scene, 1),
  onViewStateChange: ({ viewState }) => view.setProps({ viewState }),
  controller: true,
  deviceProps: { webgl: { antialias: false } }, // slow without a GPU, as is blending
  parameters: { blend: false },
  onHover: describe,
  onError: (error) => {
    byId("hint").replaceChildren("The room cannot be drawn. Check that this browser has WebGL 2 turned on.");
    console.error(error);
  },
});
// The canvas takes its size in its first frames, and a room drawn before then would be drawn twice.
const sized = new Promise((onLoad) => view.setProps({ onLoad }))
  .then(() => new Promise(requestAnimationFrame))
  .then(() => new Promise(requestAnimationFrame));
