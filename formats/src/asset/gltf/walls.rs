//! Decides whether a material that transmits is a solid or a thin wall.
//!
//! `KHR_materials_volume` says so if it is there. Without it glTF means a thin wall, but Blender leaves it out for solid
//! glass too, so the geometry decides where it can.

use super::{Reader, extension, number};
use std::collections::HashMap;
use tandem_world::description::{Input, MaterialDesc, MaterialKind};
use tandem_world::geometry::MeshGeometry;
use tandem_world::math::Vec3;

/// A surface counts as closed if its open edges are shorter than this, relative to the square root of its area.
const MAX_BOUNDARY: f64 = 0.05;
/// A closed surface has modelled walls if it holds less than this fraction of the volume of a ball with its area.
const MAX_WALLED_VOLUME: f64 = 0.3;

/// Measurements of a set of triangles.
#[derive(Default)]
struct Surface {
    area: f64,
    /// Signed, and meaningful only if the surface is closed.
    volume: f64,
    /// The length of the edges that no neighbouring triangle matches.
    boundary: f64,
}

impl Surface {
    fn of(triangles: impl Iterator<Item = [Vec3; 3]>) -> Self {
        let mut surface = Self::default();
        let mut origin = None;
        // Keyed by position, since vertices are split wherever a normal or a UV is. Adding 0 turns -0 into 0.
        let mut edges = HashMap::<[[u32; 3]; 2], (i32, f64)>::new();
        let key = |point: Vec3| <[f32; 3]>::from(point).map(|coordinate| (coordinate + 0.0).to_bits());
        for corners in triangles {
            let origin = *origin.get_or_insert(corners[0]);
            let [a, b, c] = corners.map(|corner| (corner - origin).cast::<f64>());
            surface.area += 0.5 * (b - a).cross(&(c - a)).norm();
            surface.volume += a.dot(&b.cross(&c)) / 6.0;
            for [from, to] in [[0, 1], [1, 2], [2, 0]].map(|ends| ends.map(|end| corners[end])) {
                let (ends, turn) =
                    if key(from) < key(to) { ([key(from), key(to)], 1) } else { ([key(to), key(from)], -1) };
                edges.entry(ends).or_insert((0, (to - from).norm().into())).0 += turn;
            }
        }
        surface.boundary = edges.values().filter(|&&(balance, _)| balance != 0).map(|&(_, length)| length).sum();
        surface
    }

    fn is_closed(&self) -> bool {
        self.boundary < MAX_BOUNDARY * self.area.sqrt()
    }

    fn enclosure(&self) -> Enclosure {
        let ball_volume = self.area.powf(1.5) / (6.0 * std::f64::consts::PI.sqrt());
        match self.volume.abs() / ball_volume {
            // A sheet with a second face for its back is closed, but holds nothing.
            fraction if !self.is_closed() || fraction < 1e-6 => Enclosure::Open,
            fraction if fraction < MAX_WALLED_VOLUME => Enclosure::Walled,
            _ => Enclosure::Round,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Enclosure {
    /// It has no inside.
    Open,
    /// Both faces of its walls are modelled, as in a drinking glass or a pane.
    Walled,
    /// It could be a ball as well as a bubble.
    Round,
}

/// The corners of the mesh's triangles, grouped by material, for the materials that `is_wanted` selects.
fn triangles_by_material(mesh: &MeshGeometry, is_wanted: impl Fn(u32) -> bool) -> HashMap<u32, Vec<[Vec3; 3]>> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    for triangle in mesh.triangles.iter().filter(|triangle| is_wanted(triangle.material)) {
        let corners = triangle.vertices.map(|vertex| mesh.vertices[vertex as usize].position);
        groups.entry(triangle.material).or_default().push(corners);
    }
    groups
}

/// The area that each selected material has in each kind of enclosure.
fn enclosed_areas<'a>(
    meshes: impl Iterator<Item = &'a MeshGeometry>,
    is_wanted: impl Fn(u32) -> bool,
) -> HashMap<(u32, Enclosure), f64> {
    let mut areas = HashMap::new();
    for mesh in meshes {
        let mut whole_mesh = None;
        for (material, triangles) in triangles_by_material(mesh, &is_wanted) {
            let surface = Surface::of(triangles.into_iter());
            let enclosure = if surface.is_closed() {
                surface.enclosure()
            } else {
                // Other materials may close it, as a label does a bottle.
                *whole_mesh.get_or_insert_with(|| {
                    let corners = mesh.triangles.iter().map(|triangle| triangle.vertices);
                    Surface::of(corners.map(|all| all.map(|vertex| mesh.vertices[vertex as usize].position)))
                        .enclosure()
                })
            };
            *areas.entry((material, enclosure)).or_default() += surface.area;
        }
    }
    areas
}

/// Makes a material thin-walled. Plain clear glass becomes `ThinGlass`, which is quicker.
fn make_thin(material: &mut MaterialDesc) {
    let had_layers = material.has_layers();
    material.set(Input::ThinWalled, true);
    let is_plain = !had_layers
        && !material.is_cutout()
        && !material.uses_vertex_colors
        && material.textures().all(|(input, _)| input == Input::Color)
        && material.scalar(Input::Specular) == 1.0
        && material.scalar(Input::Transmission) * (1.0 - material.scalar(Input::Metallic)) == 1.0;
    if is_plain && material.is_thin_glass() {
        *material = MaterialDesc::new(MaterialKind::ThinGlass)
            .with(Input::Ior, material.value(Input::Ior))
            .with(Input::Color, material.value(Input::Color))
            .with_texture(Input::Color, material.texture(Input::Color).copied());
    }
}

impl Reader<'_> {
    /// Call this once the materials and the meshes have been read.
    pub(super) fn choose_walls(&mut self) {
        let volume_of =
            |index: usize| self.root.materials.get(index).map(|source| extension!(source, "KHR_materials_volume"));
        let is_undecided = |index: u32| {
            let transmits = matches!(&self.asset.materials[index as usize].desc, Ok(Some(desc)) if desc.has_medium());
            transmits && volume_of(index as usize).is_some_and(|volume| volume.is_null())
        };
        let areas = enclosed_areas(self.asset.meshes.iter().map(|mesh| &mesh.geometry), is_undecided);

        for (index, material) in self.asset.materials.iter_mut().enumerate() {
            let (Ok(Some(desc)), Some(volume)) = (&mut material.desc, volume_of(index)) else { continue };
            let area = |enclosure| areas.get(&(index as u32, enclosure)).copied().unwrap_or(0.0);
            let [open, walled, round] = [Enclosure::Open, Enclosure::Walled, Enclosure::Round].map(area);
            let is_solid = if !volume.is_null() {
                number(&volume["thicknessFactor"], 0.0) > 0.0
            } else if self.blender_version.is_some() {
                walled + round > open
            } else {
                walled > round + open
            };
            if desc.has_medium() && !is_solid {
                make_thin(desc);
            }
        }
    }
}
