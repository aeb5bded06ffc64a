// The side panel: layers, the legend and the objects.

const SCAN_COLOURS = { group: "Scan", name: "colour", names: [], colours: [], partValues: [] };
const rowName = (text) => element("span", { className: "name" }, text);
const selection = byId("selection");

function press(buttons, pressed) {
  for (const button of buttons) button.ariaPressed = button === pressed;
}

function showTab(name) {
  for (const each of ["legend", "objects"]) byId(each).hidden = each !== name;
  press(byId("tabs").querySelectorAll("button"), byId(`${name}-tab`));
}

// Layers and their legends

function legend({ names, colours, values, among }) {
  if (!values) return [];
  const counts = new Uint32Array(names.length);
  for (const value of values) if (value >= 0) counts[value]++;
  const total = counts.reduce((sum, count) => sum + count, 0);
  const listed = [...counts.keys()].filter((value) => counts[value] || among[value]?.[1]);
  const percent = (count, of) => `${((100 * count) / of).toFixed(1)}%`;
  const parent = (value) => names[value].slice(0, names[value].lastIndexOf("/") + 1);
  const entry = (value) => {
    const [whole, size] = among[value] ?? ["", total];
    const button = element(
      "button",
      { title: names[value] },
      swatch(colours[value]),
      rowName(names[value].slice(parent(value).length)),
      quiet(percent(counts[value], size) + (whole && ` of ${whole}`)),
    );
    button.onclick = () => {
      chosen.value = chosen.value === value ? undefined : value;
      press(byId("legend").querySelectorAll("button"), chosen.value === value && button);
      draw();
    };
    return button;
  };
  if (!listed.length) return [element("p", {}, "Nothing in this scan has such a label.")];
  return [
    element("p", {}, `${among.length ? "" : "Shares of the coloured points. "}Click an entry to single it out.`),
    ...[...new Set(listed.map(parent))]
      .sort()
      .flatMap((path) => [
        path && element("h2", {}, path.slice(0, -1).replaceAll("/", " › ")),
        ...listed.filter((value) => parent(value) === path).map(entry),
      ]),
  ];
}

function chooseLayer(layer) {
  Object.assign(chosen, { layer, value: undefined });
  if (scene.layers.some((each) => each.hover && each.name === layer.name)) chosen.level = layer.name;
  press(byId("layers").querySelectorAll("button"), layer.button);
  byId("legend").replaceChildren(...legend(layer));
}

const groups = new Map();
for (const layer of [SCAN_COLOURS, ...scene.layers]) {
  if (!groups.has(layer.group)) {
    groups.set(layer.group, element("div", { className: "segments" }));
    byId("layers").append(quiet(layer.group), groups.get(layer.group));
  }
  layer.button = element("button", { ariaLabel: `${layer.group} ${layer.name}` }, layer.name);
  layer.button.classList.toggle("labels", Boolean(layer.values));
  layer.button.onclick = () => {
    chooseLayer(layer);
    if (layer.values) byId("overlay").checked = false;
    if (layer.values && !chosen.object) showTab("legend");
    draw();
  };
  groups.get(layer.group).append(layer.button);
}

// Objects

/** Frame an object and show its model; with none, go back to the whole room. */
function chooseObject(object) {
  Object.assign(chosen, { object, move: undefined });
  chooseLayer(chosen.layer); // nothing stays singled out
  press(byId("objects").querySelectorAll(":scope > button"), object?.button);
  const summary = object && [object.name, object.status ?? object.figures[0]?.join(" ")];
  byId("misfit").replaceChildren(summary?.filter(Boolean).join(" · ") ?? "");
  byId("overlay").checked = Boolean(object && !object.status && scene.overlay);
  selection.hidden = !object;
  if (object) {
    const corrected = object.corrections.map(({ change, reason }) => ["corrected", `${reason} (${change})`]);
    byId("facts").replaceChildren(...pairs([...object.figures, ...object.facts, ...corrected]));
    startCorrection();
    showTab("objects");
    object.button.after(selection);
    for (const shown of [selection, object.button]) shown.scrollIntoView({ block: "nearest" });
  }
  history.replaceState(null, "", `#${new URLSearchParams({ scan: scene.title, object: object?.number ?? "" })}`);
  frame(object);
  draw();
}

const columns = (scene.objects.find(({ status }) => !status)?.figures ?? []).slice(0, 2).map(([name]) => name);
const cell = (text) => element("span", { className: "cell" }, text);
byId("objects").append(element("p", {}, rowName("The worst first"), ...columns.map(cell)));
for (const object of scene.objects) {
  const figures = object.figures.slice(0, 2).map(([, text]) => cell(text));
  object.button = element(
    "button",
    { className: object.poor ? "poor" : "", onclick: () => chooseObject(object) },
    rowName(object.name),
    ...(object.status ? [quiet(object.status)] : figures),
  );
  byId("objects").append(object.button);
}

// deck.gl's own clicks must end within 250 ms, which drawing without a GPU can exceed.
canvas.addEventListener("pointerdown", (down) => {
  canvas.focus();
  canvas.onclick = ({ offsetX: x, offsetY: y }) => {
    const picked = Math.hypot(x - down.offsetX, y - down.offsetY) < 4 && view.pickObject({ x, y });
    const object = picked && objectNumbered(ownerOf(partAt(picked)));
    if (object && object !== chosen.object) chooseObject(object);
  };
});
byId("reset").onclick = () => chooseObject(undefined);
addEventListener("keydown", ({ key, target }) => key === "Escape" && !form.contains(target) && chooseObject(undefined));

// The first view

document.title = `${scene.title} · Scan2Part`;
document.querySelector("h1").replaceChildren(scene.title);
document.querySelector("header").append(...scene.notes.map((note) => element("p", { className: "quiet" }, note)));
byId("overlay").parentElement.hidden = !scene.overlay;
byId("tabs").hidden = !scene.objects.length;
byId("switches").onchange = draw;
byId("overlay").onchange = () => byId("overlay").checked && showTab("objects");
for (const name of ["legend", "objects"]) byId(`${name}-tab`).onclick = () => showTab(name);
showTab("legend");
chosen.layer = scene.layers[scene.first] ?? SCAN_COLOURS;
chooseObject(objectNumbered(address.get("scan") === scene.title ? parseInt(address.get("object")) : scene.selected));
canvas.focus({ focusVisible: false });
