// The form that writes a [[corrections]] block for the chosen object, and tries a move on its model.

const form = byId("correction");

// TOML reads JSON's strings, except for a bare DEL and half a surrogate pair.
const tomlString = (text) => JSON.stringify(text.toWellFormed()).replaceAll("\x7f", "\\u007f");

function typedMove() {
  const number = (id) => byId(id).valueAsNumber || 0;
  const factor = number("scale") > 0 ? number("scale") : 1;
  return { shift: [..."xyz"].map((axis) => number(`shift-${axis}`)), degrees: number("rotate"), factor };
}

function changeLines() {
  const { shift, degrees, factor } = typedMove();
  const shape = byId("shape").value.trim();
  const lines = {
    drop: ["drop = true"],
    move: [
      shift.some(Boolean) && `shift_m = [${shift.join(", ")}]`,
      degrees && `rotate_deg = ${degrees}`,
      factor !== 1 && `scale = ${factor}`,
    ],
    shape: [shape && `shape = ${tomlString(shape)}`],
  };
  return lines[byId("change").value].filter(Boolean);
}

/** Column-major: go back to the given pose, scale and rotate about its centre, then shift. */
function moveMatrix([givenFromFitted, [x, y, z]], { shift, degrees, factor }) {
  const [cos, sin] = [Math.cos, Math.sin].map((of) => factor * of((degrees * Math.PI) / 180));
  const movedFromGiven = [
    [cos, -sin, 0, x - cos * x + sin * y + shift[0]],
    [sin, cos, 0, y - sin * x - cos * y + shift[1]],
    [0, 0, factor, z - factor * z + shift[2]],
    [0, 0, 0, 1],
  ];
  const entry = (row, column) => row.reduce((sum, weight, at) => sum + weight * givenFromFitted[at][column], 0);
  return [0, 1, 2, 3].flatMap((column) => movedFromGiven.map((row) => entry(row, column)));
}

function showCorrection() {
  const { object } = chosen;
  const [change, lines] = [byId("change").value, changeLines()];
  for (const field of form.querySelectorAll("[data-change]")) field.hidden = field.dataset.change !== change;
  const reason = byId("reason").value.trim() || byId("reason").placeholder;
  const keys = [`scene = ${tomlString(scene.title)}`, `object = ${object.number}`, `reason = ${tomlString(reason)}`];
  byId("toml").replaceChildren(["[[corrections]]", ...keys, ...lines, ""].join("\n"));
  byId("copy").disabled = !lines.length;
  byId("copy").replaceChildren("Copy for scan2part.toml");
  chosen.move = change === "move" ? moveMatrix(object.given, typedMove()) : undefined;
}

function startCorrection() {
  form.reset();
  form.hidden = Boolean(chosen.object.status);
  byId("reason").placeholder = chosen.object.figures[0]?.join(" ") ?? "a wrong model";
  showCorrection();
}

form.oninput = () => {
  const before = String(chosen.move);
  showCorrection();
  if (String(chosen.move) !== before) draw();
};
form.noValidate = true; // the steps of the number fields are only for their arrows
form.onsubmit = async (event) => {
  event.preventDefault();
  getSelection().selectAllChildren(byId("toml"));
  byId("copy").replaceChildren("Press Ctrl+C to copy"); // stays if the browser withholds the clipboard
  await navigator.clipboard.writeText(`\n${byId("toml").textContent}`);
  byId("copy").replaceChildren("Copied. Paste it at the end, and build");
};
