// Loads the folder that `tandem bake` writes into three.js's WebGLRenderer.
//
//   const level = await loadBakedLevel('baked');
//   scene.add(level.scene);
//   level.light(player); // whenever it has moved

import * as THREE from 'three';
import { EXRLoader } from 'three/addons/loaders/EXRLoader.js';
import { GLTFLoader } from 'three/addons/loaders/GLTFLoader.js';

export async function loadBakedLevel(folder) {
  const { scene } = await new GLTFLoader().loadAsync(`${folder}/baked.glb`);
  const response = await fetch(`${folder}/probes.json`);
  const probes = response.ok ? await response.json() : null;
  const loadImage = (name) => new EXRLoader().loadAsync(`${folder}/${name}`);

  const panoramas = new Map();
  for (const { panorama: name } of probes?.reflections ?? []) {
    const panorama = await loadImage(name);
    panorama.mapping = THREE.EquirectangularReflectionMapping;
    panoramas.set(name, panorama);
  }

  const atlases = new Map();
  for (const mesh of meshesOf(scene)) {
    const { lightmap, reflection, intensity = 1 } = mesh.material.userData.tandem ?? {};
    if (lightmap && !atlases.has(lightmap)) {
      const atlas = await loadImage(lightmap);
      atlas.channel = 1;
      atlas.repeat.y = -1; // EXRLoader flips the rows.
      atlas.offset.y = 1;
      atlases.set(lightmap, atlas);
    }
    mesh.material.envMap = panoramas.get(reflection) ?? null;
    if (lightmap) {
      mesh.material.lightMap = atlases.get(lightmap);
      mesh.material.lightMapIntensity = intensity;
      useProbe(mesh.material, new THREE.SphericalHarmonics3());
    } else if (probes) {
      lightFromGrid(mesh, probes.grid);
    }
  }

  // Lights an object from the probes around it. Its meshes get materials of their own.
  function light(object) {
    if (!probes) return;
    for (const mesh of meshesOf(object)) {
      const centre = lightFromGrid(mesh, probes.grid);
      const distance = ({ position }) => centre.distanceTo(new THREE.Vector3(...position));
      const [nearest] = probes.reflections.toSorted((a, b) => distance(a) - distance(b));
      mesh.material.envMap = panoramas.get(nearest?.panorama) ?? null;
    }
  }
  return { scene, light };
}

function meshesOf(object) {
  const meshes = [];
  object.traverse((child) => child.isMesh && meshes.push(child));
  return meshes;
}

// The irradiance probe of each mesh that has one.
const probeOfMesh = new WeakMap();

// Interpolates the grid at the centre of a mesh, and returns that point.
function lightFromGrid(mesh, grid) {
  if (!probeOfMesh.has(mesh)) {
    probeOfMesh.set(mesh, new THREE.SphericalHarmonics3());
    mesh.material = mesh.material.clone();
    useProbe(mesh.material, probeOfMesh.get(mesh));
  }
  mesh.updateWorldMatrix(true, false);
  const centre = new THREE.Box3().setFromObject(mesh).getCenter(new THREE.Vector3());
  const cell = centre.toArray().map((along, axis) => {
    const count = grid.counts[axis];
    return THREE.MathUtils.clamp(((along - grid.min[axis]) / grid.size[axis]) * count - 0.5, 0, count - 1);
  });

  const probe = probeOfMesh.get(mesh).zero();
  for (let corner = 0; corner < 8; corner++) {
    let weight = 1;
    const [x, y, z] = cell.map((along, axis) => {
      const isUpper = (corner >> axis) & 1;
      weight *= isUpper ? along % 1 : 1 - (along % 1);
      return isUpper ? Math.ceil(along) : Math.floor(along);
    });
    const coefficients = grid.spherical_harmonics[(z * grid.counts[1] + y) * grid.counts[0] + x];
    probe.addScaledSH(new THREE.SphericalHarmonics3().fromArray(coefficients), weight);
  }
  return centre;
}

// Irradiance from the spherical harmonics of radiance (Ramamoorthi and Hanrahan 2001).
const PROBE_SHADER = `
uniform vec3 bakedProbe[9];
vec3 bakedIrradiance(vec3 n) {
  vec3 linear = bakedProbe[1] * n.y + bakedProbe[2] * n.z + bakedProbe[3] * n.x;
  vec3 mixed = bakedProbe[4] * n.x * n.y + bakedProbe[5] * n.y * n.z + bakedProbe[7] * n.x * n.z;
  vec3 squares = 0.247708 * bakedProbe[6] * (3.0 * n.z * n.z - 1.0) + 0.429043 * bakedProbe[8] * (n.x * n.x - n.y * n.y);
  return max(0.886227 * bakedProbe[0] + 1.023328 * linear + 0.858086 * mixed + squares, 0.0);
}
`;

// Takes a material's diffuse light from a probe, and not from its envMap, which would count it twice. A
// THREE.LightProbe will not do, since that lights the whole scene.
function useProbe(material, probe) {
  material.onBeforeCompile = (shader) => {
    const maps = THREE.ShaderChunk.lights_fragment_maps.replace(/getIBLIrradiance\(.*\)/, 'vec3(0.0)');
    const lookUp = 'irradiance += bakedIrradiance((vec4(normal, 0.0) * viewMatrix).xyz);';
    const main = shader.fragmentShader.replace('#include <lights_fragment_maps>', `${maps}\n${lookUp}`);
    shader.uniforms.bakedProbe = { value: probe.coefficients };
    shader.fragmentShader = PROBE_SHADER + main;
  };
}
