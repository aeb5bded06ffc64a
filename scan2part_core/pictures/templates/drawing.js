// Two deck.gl layers, each a single draw call. The stock point layer draws an instance for each point, which takes
// seconds where there is no GPU.

const SHADE = `
  vec3 shade(vec3 rgb, vec3 normal, vec3 toCamera) {
    normal = faceforward(normal, -toCamera, normal);
    vec3 toLight = normalize(toCamera + vec3(0.35, 0.2, 0.9));
    return rgb * (0.52 + 0.52 * max(dot(normal, toLight), 0.0));
  }`;

const VERTEX_ID = "vec3(ivec3(gl_VertexID + 1) >> ivec3(0, 8, 16) & 255)";

class Drawn extends deck.Layer {
  initializeState() {}

  updateState({ changeFlags }) {
    if (!changeFlags.dataChanged) return;
    this.state.model?.destroy();
    const { topology, ...shaders } = this.program();
    this.state.model = new luma.Model(this.context.device, {
      ...this.getShaders({ ...shaders, modules: [deck.project32, deck.picking] }),
      geometry: new luma.Geometry({ topology, ...this.props.data.geometry }),
    });
  }
}

class Discs extends Drawn {
  static layerName = "Discs";

  program() {
    return {
      topology: "point-list",
      vs: `#version 300 es
        in vec3 point;
        in vec4 facing; // the normal, and whether the point shows from behind
        in vec4 colour; // and the disc's size, as a share of the full size
        out vec3 shaded;
        ${SHADE}
        void main() {
          gl_Position = project_position_to_clipspace(point, vec3(0), vec3(0), geometry.position);
          vec3 toCamera = normalize(project.cameraPosition - geometry.position.xyz);
          DECKGL_FILTER_GL_POSITION(gl_Position, geometry); // the depth by which a drag pans
          bool facesAway = facing.w == 0.0 && dot(facing.xyz, toCamera) < 0.0;
          bool pointedThrough = colour.a < 1.0 && bool(picking.isActive) && !bool(picking.isAttribute);
          if (colour.a == 0.0 || facesAway || pointedThrough) gl_Position = vec4(2, 2, 2, 1);
          float pixelsPerMetre = project.scale * project.devicePixelRatio * project.focalDistance / gl_Position.w;
          gl_PointSize = max(1.5, ${this.props.diameter.toFixed(5)} * colour.a * pixelsPerMetre);
          shaded = shade(colour.rgb, facing.xyz, toCamera);
          picking_setPickingColor(${VERTEX_ID});
        }`,
      fs: `#version 300 es
        precision highp float;
        in vec3 shaded;
        out vec4 fragColor;
        void main() {
          if (length(gl_PointCoord - 0.5) > 0.5) discard;
          fragColor = vec4(shaded, 1);
          DECKGL_FILTER_COLOR(fragColor, geometry);
        }`,
    };
  }
}

class Facets extends Drawn {
  static layerName = "Facets";

  program() {
    return {
      topology: "triangle-list",
      vs: `#version 300 es
        in vec3 point;
        in vec4 colour;
        flat out vec3 id;
        out vec4 paint;
        out vec3 toCamera;
        void main() {
          gl_Position = project_position_to_clipspace(point, vec3(0), vec3(0), geometry.position);
          toCamera = project.cameraPosition - geometry.position.xyz;
          paint = colour;
          id = ${VERTEX_ID};
          DECKGL_FILTER_GL_POSITION(gl_Position, geometry);
          picking_setPickingColor(id);
          if (colour.a == 0.0) gl_Position = vec4(2, 2, 2, 1);
        }`,
      fs: `#version 300 es
        precision highp float;
        flat in vec3 id;
        in vec4 paint;
        in vec3 toCamera;
        out vec4 fragColor;
        ${SHADE}
        void main() {
          vec3 normal = normalize(cross(dFdx(toCamera), dFdy(toCamera)));
          fragColor = vec4(shade(paint.rgb, normal, normalize(toCamera)), 1);
          DECKGL_FILTER_COLOR(fragColor, geometry);
          // A blend of three vertices' ids names none of them.
          if (bool(picking.isActive) && !bool(picking.isAttribute)) fragColor.rgb = id / 255.0;
        }`,
    };
  }
}
