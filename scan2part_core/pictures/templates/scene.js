// The page's data, and what the user has chosen of it. Names reach the page only as text, never as markup.

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const quiet = (text) => element("span", { className: "quiet" }, text);
const swatch = (colour) => element("span", { className: "swatch", style: `background: ${colour}` });
const pairs = (rows) => rows.flatMap(([name, ...value]) => [quiet(name), element("span", {}, ...value)]);

async function unpack(text, Type) {
  const { body } = await fetch(`data:;base64,${text}`);
  return new Type(await new Response(body.pipeThrough(new DecompressionStream("deflate"))).arrayBuffer());
}

const address = new URLSearchParams(location.hash.slice(1));
addEventListener("hashchange", () => location.reload());

const { scenes, scale, farM } = JSON.parse(byId("scenes").textContent);
const scene = scenes.find(({ title }) => title === address.get("scan")) ?? scenes[0];
const [positions, normals, rgb, grey, pointParts] = await Promise.all([
  unpack(scene.positions, Float32Array),
  unpack(scene.normals, Int8Array),
  unpack(scene.rgb, Uint8Array),
  unpack(scene.grey, Uint8Array),
  scene.parts ? unpack(scene.parts, Int32Array) : [],
  ...scene.layers.map(async (layer) => (layer.values = await unpack(layer.values, Int32Array))),
]);

const objectNumbered = (number) => scene.objects.find((object) => object.number === number);
const ownerOf = (part) => scene.partObjects?.[part];

const chosen = {
  layer: undefined,
  level: undefined, // the name of the layers that the hover box shows
  value: undefined, // the legend entry that is singled out
  object: undefined,
  move: undefined, // the matrix of the correction that is being tried on that object
};
