//! UV unwrapping: cuts a level into charts and packs them, with the `uvunwrap` crate.

use crate::exposure::{Exposure, ExposureTester};
use crate::level::{CREASE_COSINE, Object};
use crate::rays::RayCaster;
use crate::{Error, Layout, Level, Settings, existing_uvs, limits};
use rayon::prelude::*;
use std::collections::HashMap;
use std::sync::Arc;
use tandem_kernels::NONE;
use tandem_kernels::math::Vec3;
use tandem_renderer::InstructionSet;
use uvunwrap::{Atlas, Density, MeshInput, Options, Packing, Progress, Stage};

/// Instances of a mesh with more triangles than this share one parameterisation.
const MAX_UNSHARED_TRIANGLES: usize = 64;
/// Projected from above, a steeper face gets under a third of its texels.
const STEEP_COSINE: f64 = 1.0 / 3.0;
/// Max fraction of a height field's area that may be so steep, for it to be projected as one chart.
const MAX_STEEP_FRACTION: f64 = 0.02;
/// Warn if the charts cover less than this fraction of an atlas that they should fill.
const MIN_FILL: f64 = 0.15;
/// How much of an atlas they usually cover, for an estimate of the density.
const TYPICAL_FILL: f64 = 0.6;
/// The unwrapper needs a density above 0.
const MIN_SCALE: f32 = 1e-4;

/// Called from any thread with the fraction done. Returns whether to continue.
pub type ProgressCallback<'a> = &'a (dyn Fn(f64) -> bool + Sync);

/// An object in the form that the unwrapper takes.
#[derive(Default)]
struct UnwrapMesh {
    /// At world scale.
    positions: Vec<[f32; 3]>,
    indices: Vec<u32>,
    ignored: Vec<bool>,
    creases: Option<Vec<[bool; 3]>>,
    /// Existing charts, which only need packing.
    uvs: Option<Vec<[f32; 2]>>,
}

/// The triangles of an object that get the same texel density.
struct Part {
    object: usize,
    /// The object's other triangles.
    ignored: Vec<bool>,
    /// The factor on the density.
    scale: f32,
}

impl UnwrapMesh {
    fn of(level: &Level, object: &Object, keeps_uvs: bool) -> Self {
        let geometry = &object.geometry;
        let to_world = object.instance.transform.to_world;
        let mut unwrap_mesh = Self {
            positions: geometry.vertices.iter().map(|vertex| to_world.apply(vertex.position).into()).collect(),
            indices: geometry.triangles.iter().flat_map(|triangle| triangle.vertices).collect(),
            ignored: object.triangles().map(|triangle| !level.is_lit(object, triangle)).collect(),
            ..Self::default()
        };
        if keeps_uvs && let Some(second_uvs) = geometry.extra_uv_sets().next() {
            return Self { uvs: Some(second_uvs.to_vec()), ..unwrap_mesh };
        }
        if object.is_height_field && !is_too_steep(object) {
            let [width, depth] = [Vec3::x(), Vec3::z()].map(|axis| to_world.apply(axis).norm());
            let from_above =
                geometry.vertices.iter().map(|vertex| [width * vertex.position.x, -depth * vertex.position.z]);
            return Self { uvs: Some(from_above.collect()), ..unwrap_mesh };
        }
        // Weld the vertices: a texture seam is no reason for a lightmap seam.
        let welded = object.weld_map();
        let mut creases = vec![[false; 3]; geometry.triangles.len()];
        for index in &mut unwrap_mesh.indices {
            *index = welded[*index as usize];
        }
        for edge in object.shared_edges().iter().filter(|edge| edge.cosine < CREASE_COSINE) {
            let (triangle, [from, to]) = edge.sides[0];
            creases[triangle as usize][if (from + 1) % 3 == to { from } else { to }] = true;
        }
        Self { creases: Some(creases), ..unwrap_mesh }
    }

    /// Another instance of the mesh `first`, with the charts of `unwrapped`.
    fn reusing_charts(object: &Object, first: &Self, unwrapped: &Atlas) -> Self {
        let mesh = &unwrapped.meshes[0];
        let to_world = object.instance.transform.to_world;
        let position = |vertex: u32| to_world.apply(object.geometry.vertices[vertex as usize].position).into();
        Self {
            positions: mesh.vertices.iter().map(|vertex| position(vertex.xref)).collect(),
            indices: mesh.indices.clone(),
            ignored: first.ignored.clone(),
            creases: None,
            uvs: Some(mesh.vertices.iter().map(|vertex| vertex.uv).collect()),
        }
    }

    fn input(&self) -> MeshInput<'_> {
        MeshInput {
            ignored_faces: Some(&self.ignored),
            seams: self.creases.as_deref(),
            existing_uvs: self.uvs.as_deref(),
            ..MeshInput::new(&self.positions, &self.indices)
        }
    }
}

/// Whether too much of a height field is too steep for a single top-down chart.
fn is_too_steep(object: &Object) -> bool {
    let up = object.instance.transform.to_world.apply(Vec3::y()).cast::<f64>().normalize();
    let mut steep = 0.0;
    let mut total = 0.0;
    for [first, second] in object.triangles().map(|triangle| object.edges(triangle)) {
        let normal = first.cross(&second);
        let is_steep = normal.dot(&up).abs() < STEEP_COSINE * normal.norm();
        steep += f64::from(is_steep) * normal.norm();
        total += normal.norm();
    }
    steep > MAX_STEEP_FRACTION * total
}

/// Equal for instances of one mesh that differ only by a similarity transform, or nearly so.
fn instancing_key(level: &Level, object: &Object) -> (usize, Option<bool>, bool, [i32; 6]) {
    let [x, y, z] =
        [Vec3::x(), Vec3::y(), Vec3::z()].map(|axis| object.instance.transform.to_world.apply(axis).cast::<f64>());
    let metric = [x.dot(&x), y.dot(&y), z.dot(&z), x.dot(&y), y.dot(&z), z.dot(&x)];
    let scale = 48.0 / (metric[0] + metric[1] + metric[2]);
    let is_lit = (object.instance.material != NONE).then(|| level.is_lit(object, 0));
    let has_lightmap = object.lightmap_scale > 0.0;
    (
        Arc::as_ptr(&object.geometry.triangles).addr(),
        is_lit,
        has_lightmap,
        metric.map(|term| (term * scale).round() as i32),
    )
}

fn convert_error(error: uvunwrap::Error) -> Error {
    match error {
        uvunwrap::Error::Cancelled => Error::Stopped,
        other => Error::Unbakeable(format!("the scene cannot be unwrapped: {other}")),
    }
}

/// Returns one mesh per object, in order.
fn prepare_meshes(level: &Level, keeps_uvs: bool, on_progress: ProgressCallback) -> Result<Vec<UnwrapMesh>, Error> {
    let mut groups: HashMap<_, Vec<usize>> = HashMap::new();
    for (index, object) in (0..).zip(&level.objects) {
        groups.entry(instancing_key(level, object)).or_default().push(index);
    }
    let of_group = |group: Vec<usize>| {
        let prepare = |index: usize| UnwrapMesh::of(level, &level.objects[index], keeps_uvs);
        let first = prepare(group[0]);
        if group.len() == 1 || first.ignored.len() <= MAX_UNSHARED_TRIANGLES || first.uvs.is_some() {
            return Ok([(group[0], first)]
                .into_iter()
                .chain(group[1..].iter().map(|&index| (index, prepare(index))))
                .collect());
        }
        let object = &level.objects[group[0]];
        let area: f64 = object.triangles().map(|triangle| object.area(triangle)).sum();
        let density = Density::Fixed { texels_per_unit: (256.0 / area.sqrt()) as f32, page_size: None };
        let options = Options { density, max_chart_size: 1024, packing: Packing::Fast, ..Options::default() };
        let unwrapped = uvunwrap::generate_with_progress(&[first.input()], &options, |_| on_progress(0.0))
            .map_err(convert_error)?;
        Ok(group
            .iter()
            .map(|&index| (index, UnwrapMesh::reusing_charts(&level.objects[index], &first, &unwrapped)))
            .collect())
    };
    let mut meshes: Vec<_> = groups
        .into_par_iter()
        .map(|(_, group)| of_group(group))
        .collect::<Result<Vec<Vec<_>>, Error>>()?
        .into_iter()
        .flatten()
        .collect();
    meshes.sort_unstable_by_key(|(index, _)| *index);
    Ok(meshes.into_iter().map(|(_, unwrap_mesh)| unwrap_mesh).collect())
}

/// Divides the objects' lightmapped triangles by how well they can be seen.
fn split_into_parts(rays: &RayCaster, settings: &Settings) -> Vec<Part> {
    let level = rays.level;
    let filling_density = (TYPICAL_FILL / level.area()).sqrt() as f32 * settings.size as f32;
    let tester = ExposureTester::new(rays, settings.density.unwrap_or(filling_density).recip());
    let parts_of = |(index, object): (usize, &Object)| {
        // A model's own islands are not cut up.
        let has_islands = settings.keeps_uvs && !object.geometry.extra_uvs.is_empty();
        let exposures = if has_islands { vec![Exposure::Seen; object.faces().len()] } else { tester.of_object(object) };
        let part = |exposure: Exposure| {
            let is_ignored =
                |triangle: u32| exposures[triangle as usize] != exposure || !level.is_lit(object, triangle);
            let ignored = Vec::from_iter(object.triangles().map(is_ignored));
            let scale = (object.lightmap_scale * exposure.density_scale()).max(MIN_SCALE);
            ignored.contains(&false).then_some(Part { object: index, ignored, scale })
        };
        Exposure::ALL.map(part).into_iter().flatten()
    };
    level.objects.par_iter().enumerate().flat_map_iter(parts_of).collect()
}

impl Part {
    /// Its area in texels, at a density of 1.
    fn scaled_area(&self, level: &Level) -> f64 {
        let object = &level.objects[self.object];
        let triangles = object.triangles().filter(|&triangle| !self.ignored[triangle as usize]);
        triangles.map(|triangle| object.area(triangle)).sum::<f64>() * f64::from(self.scale).powi(2)
    }
}

fn check_atlas_count(atlases: f64, &Settings { size, density, .. }: &Settings) -> Result<(), Error> {
    let limit = limits::max_atlases(size);
    if atlases <= limit.into() {
        return Ok(());
    }
    let (cause, remedy) = match density {
        Some(density) => (format!("at a density of {density} the scene needs"), "lower the density"),
        None => ("the scene has so many charts that it needs".into(), "make them larger"),
    };
    Err(Error::Unbakeable(format!(
        "{cause} at least {:.0} atlases of {size}x{size}, and the limit is {limit}; {remedy}",
        atlases.ceil()
    )))
}

impl Layout {
    /// Computes the layout. Settings that could not be honoured are reported in `warnings`.
    pub fn unwrap(
        level: &Level,
        settings: &Settings,
        instructions: InstructionSet,
        on_progress: ProgressCallback,
        warnings: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let &Settings { size, density, padding, .. } = settings;
        if level.area() == 0.0 {
            return Err(Error::Unbakeable("the scene has no diffuse surface to bake".into()));
        } else if 4 * padding > size {
            return Err(Error::Unbakeable(format!(
                "a padding of {padding} leaves no room in an atlas of {size}x{size}"
            )));
        }
        if settings.keeps_uvs && level.objects.iter().all(|object| object.geometry.extra_uvs.is_empty()) {
            warnings.push("no mesh has a second set of UVs to keep".into());
        } else if settings.keeps_uvs && density.is_none() {
            match existing_uvs::layout(level, size) {
                Ok(layout) => {
                    if existing_uvs::lacks_padding(&layout) {
                        warnings.push(format!(
                            "at {size}x{size} some of the kept charts are under two texels apart, and may bleed"
                        ));
                    }
                    return Ok(layout);
                }
                Err(reason) => warnings.push(format!(
                    "the second UVs do not make one atlas, since {reason}; their islands are kept, and packed anew"
                )),
            }
        }
        let parts = split_into_parts(&RayCaster::new(level, instructions), settings);
        let area: f64 = parts.iter().map(|part| part.scaled_area(level)).sum();
        let target_area = density.map_or(0.0, |density| area * f64::from(density).powi(2));
        check_atlas_count(target_area / f64::from(size * size), settings)?;

        let meshes = prepare_meshes(level, settings.keeps_uvs, on_progress)?;
        let fixed = |texels_per_unit| Density::Fixed { texels_per_unit, page_size: Some(size) };
        let options = Options {
            density: density.map_or(Density::Auto { page_size: size }, fixed),
            max_chart_size: density.map_or(0, |_| size - 2 * padding),
            packing: if settings.is_preview { Packing::Fast } else { Packing::Shape },
            padding,
            ..Options::default()
        };
        let report = |Progress { stage, done, total, .. }: Progress| match stage {
            Stage::Parameterizing => on_progress(0.5 * done as f64 / total.unwrap_or(done).max(1) as f64),
            Stage::Segmenting => on_progress(0.0),
            _ => on_progress(1.0 - 0.5 * 0.8f64.powi(done as i32)),
        };
        let inputs = Vec::from_iter(parts.iter().map(|part| MeshInput {
            ignored_faces: Some(&part.ignored),
            scale: part.scale,
            ..meshes[part.object].input()
        }));
        let atlas = uvunwrap::generate_with_progress(&inputs, &options, report).map_err(convert_error)?;
        check_atlas_count(atlas.page_count.into(), settings)?;
        let layout = Self::from_atlas(&atlas, level, &parts, size);
        if layout.area() < 0.98 * target_area - 1.0 {
            warnings.push(format!("some charts do not fit {size}x{size} at that density, and get a lower one"));
        } else if density.is_none() && atlas.page_count > 1 {
            let charts = atlas.chart_count;
            let count = atlas.page_count;
            warnings.push(format!("{charts} charts do not fit one atlas of {size}x{size}, and get {count}"));
        } else if density.is_none() && layout.area() < MIN_FILL * layout.texel_count() as f64 {
            warnings
                .push(format!("the padding of its charts leaves them very little of {size}x{size}; make it larger"));
        }
        Ok(layout)
    }

    fn from_atlas(atlas: &Atlas, level: &Level, parts: &[Part], size: u32) -> Self {
        let mut corners = vec![[[0.0; 2]; 3]; level.face_count()];
        let mut charts = vec![NONE; level.face_count()];
        let mut atlases = vec![0; atlas.chart_count as usize];
        for (mesh, part) in atlas.meshes.iter().zip(parts) {
            let triangles = level.objects[part.object].faces().zip(mesh.indices.as_chunks::<3>().0);
            for ((face, indices), _) in triangles.zip(&part.ignored).filter(|(_, is_ignored)| !**is_ignored) {
                let vertices = indices.map(|index| mesh.vertices[index as usize]);
                corners[face] =
                    vertices.map(|vertex| [vertex.uv[0] * atlas.width as f32, vertex.uv[1] * atlas.height as f32]);
                if let Some((chart, page)) = vertices[0].chart.zip(vertices[0].page) {
                    atlases[chart as usize] = page;
                    charts[face] = chart;
                }
            }
        }
        Self { size, corners, charts, atlases }
    }
}
