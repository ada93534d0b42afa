//! Warns where a mesh's UVs cannot show a material's image: the UV set is missing, or faces lie on a missing UDIM tile.

use crate::Diagnostic;
use crate::diagnostic::quoted;
use crate::images::ImageSource;
use nalgebra::{Rotation2, Vector2};
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use tandem_world::World;
use tandem_world::description::{Input, TextureBinding};
use tandem_world::geometry::{MeshGeometry, Triangle};
use tandem_world::graph::{OWN_MATERIALS, Renderable};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Gap {
    UvSet,
    /// The texture's index, and the tile's column and row.
    Tile(u32, [i32; 2]),
}

/// What importers give to a vertex that has no UV.
const UNSET_UV: [f32; 2] = [0.0; 2];

/// Barycentrics at which a triangle is tested. They keep clear of its edges, which may lie on a tile's border.
const TEST_POINTS: [[f32; 3]; 3] = [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]];

/// The column and row of the tile under a point of a triangle.
fn tile_under(geometry: &MeshGeometry, triangle: &Triangle, point: [f32; 3], binding: &TextureBinding) -> [i32; 2] {
    let weighted =
        |corner: usize| point[corner] * Vector2::from(geometry.uv(binding.uv_set, triangle.vertices[corner]));
    let scaled = (weighted(0) + weighted(1) + weighted(2)).component_mul(&Vector2::from(binding.scale));
    let turned = Rotation2::new(binding.rotation.to_radians()).transform_vector(&scaled);
    [0, 1].map(|axis| (turned[axis] + binding.offset[axis]).floor() as i32)
}

fn find_gap<'a>(
    geometry: &MeshGeometry,
    triangles: impl Iterator<Item = &'a Triangle> + Clone,
    binding: &TextureBinding,
    udim: Option<&ImageSource>,
) -> Option<Gap> {
    let mut uvs = triangles.clone().flat_map(|it| it.vertices).map(|vertex| geometry.uv(binding.uv_set, vertex));
    if binding.uv_set as usize > geometry.extra_uv_sets().count() || uvs.all(|uv| uv == UNSET_UV) {
        return Some(Gap::UvSet);
    }
    let udim = udim?;
    let mut tiles =
        triangles.flat_map(|triangle| TEST_POINTS.map(|point| tile_under(geometry, triangle, point, binding)));
    tiles.find(|&tile| !udim.has_tile(tile)).map(|tile| Gap::Tile(binding.texture, tile))
}

/// At most one warning for each material. `udims` holds the textures that are made of tiles, by index.
pub fn warnings(world: &World, udims: &BTreeMap<u32, ImageSource>, path: &Path) -> Vec<Diagnostic> {
    let images_of = |material: u32| {
        // Lightmaps have UVs of their own.
        let textures = world.materials[material].textures();
        let bindings = textures.filter(|(input, _)| !matches!(input, Input::Lightmap | Input::LightmapDirection));
        let bindings = bindings.map(|(_, binding)| binding);
        bindings.filter(|binding| !binding.is_triplanar && world.textures[binding.texture].format.is_image())
    };
    let uses = BTreeSet::from_iter(world.renderables().filter_map(|it| Some((it.mesh()?, it.material))));
    let gaps_in_mesh = |(mesh_index, node_material): (u32, u32)| {
        let mesh = &world.meshes[mesh_index];
        let geometry = mesh.geometry();
        let materials = if node_material == OWN_MATERIALS { &mesh.materials[..] } else { &[node_material] };
        let textured = materials.iter().filter(|&&material| images_of(material).next().is_some());
        // A material's faces mostly come together, and its first UV mostly settles the question.
        let mut runs = BTreeMap::from_iter(textured.map(|&material| (material, Vec::new())));
        if !runs.is_empty() {
            let renderable = Renderable::of_mesh(mesh_index, node_material);
            for run in geometry.triangles.chunk_by(|a, b| a.material == b.material) {
                runs.entry(renderable.material_of(&run[0])).and_modify(|runs| runs.push(run));
            }
        }
        let first_gap = |(material, runs): (u32, Vec<&[Triangle]>)| {
            let triangles = runs.iter().copied().flatten();
            let gap =
                |binding: &TextureBinding| find_gap(&geometry, triangles.clone(), binding, udims.get(&binding.texture));
            Some((material, images_of(material).find_map(gap)?))
        };
        Vec::from_iter(runs.into_iter().filter(|(_, runs)| !runs.is_empty()).filter_map(first_gap))
    };
    let gaps: BTreeMap<u32, Gap> = uses.into_par_iter().flat_map_iter(gaps_in_mesh).collect();

    let describe = |(material, gap): (u32, Gap)| {
        let name = quoted(world.outline.materials.get(&material)?);
        Some(match gap {
            Gap::UvSet => {
                Diagnostic::in_file(path, format!("the material {name} has a texture for a UV set that its mesh lacks"))
            }
            Gap::Tile(texture, [column, row]) => {
                let why = if (0..10).contains(&column) && (0..900).contains(&row) {
                    format!("the material {name} needs UDIM tile {}, which is missing", 1001 + column + 10 * row)
                } else {
                    format!("the material {name} has UVs near ({column}, {row}), where no UDIM tile can be")
                };
                Diagnostic::in_file(&udims[&texture].file, why)
            }
        })
    };
    gaps.into_iter().filter_map(describe).collect()
}
