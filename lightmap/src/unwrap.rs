//! Cuts a level into charts and packs them, by way of the `uvunwrap` crate.

use crate::level::Object;
use crate::{Error, Layout, Level, Settings, kept, limits};
use rayon::prelude::*;
use std::collections::HashMap;
use std::sync::Arc;
use tandem_kernels::NONE;
use tandem_kernels::math::Vec3;
use uvunwrap::{Atlas, Density, MeshInput, Options, Packing, Progress, Stage};

/// Where shading normals part by more than about 40°, the light differs too much to share texels.
const CREASE_COSINE: f32 = 0.77;
/// Copies of a mesh that has more triangles than this are cut into charts only once.
const FEW_TRIANGLES: usize = 64;
/// Seen from above, a steeper face gets under a third of its texels. So much of a height field's area may be such.
const CLIFF_COSINE: f64 = 1.0 / 3.0;
const MOST_CLIFFS: f64 = 0.02;
/// Of an atlas that the level is to fill.
const LEAST_FILL: f64 = 0.15;

/// Takes the share of the work that is done, from any thread, and says whether to go on.
pub type Watch<'a> = &'a (dyn Fn(f64) -> bool + Sync);

/// An object as the unwrapper takes it.
#[derive(Default)]
struct Sheet {
    /// At their size in the world.
    positions: Vec<[f32; 3]>,
    indices: Vec<u32>,
    ignored: Vec<bool>,
    creases: Option<Vec<[bool; 3]>>,
    /// Charts that are only to be packed.
    uvs: Option<Vec<[f32; 2]>>,
}

impl Sheet {
    fn of(level: &Level, object: &Object, keeps_uvs: bool) -> Self {
        let (surfaces, to_world) = (&object.surfaces, object.instance.pose.to_world);
        let mut sheet = Self {
            positions: surfaces.vertices.iter().map(|vertex| to_world.apply(vertex.position).into()).collect(),
            indices: surfaces.triangles.iter().flat_map(|triangle| triangle.vertices).collect(),
            ignored: object.triangles().map(|triangle| !level.is_lit(object, triangle)).collect(),
            ..Self::default()
        };
        if keeps_uvs && !surfaces.second_uvs.is_empty() {
            return Self { uvs: Some(surfaces.second_uvs.to_vec()), ..sheet };
        }
        if object.is_height_field && !has_cliffs(object) {
            let [width, depth] = [Vec3::x(), Vec3::z()].map(|axis| to_world.apply(axis).norm());
            let from_above = surfaces.vertices.iter().map(|it| [width * it.position.x, -depth * it.position.z]);
            return Self { uvs: Some(from_above.collect()), ..sheet };
        }
        // The seams of a texture are no reason for a seam in the light.
        let (welded, mut creases) = (object.welded(), vec![[false; 3]; surfaces.triangles.len()]);
        sheet.indices.iter_mut().for_each(|index| *index = welded[*index as usize]);
        for joint in object.joints().iter().filter(|joint| joint.cosine < CREASE_COSINE) {
            let (triangle, [from, to]) = joint.sides[0];
            creases[triangle as usize][if (from + 1) % 3 == to { from } else { to }] = true;
        }
        Self { creases: Some(creases), ..sheet }
    }

    /// For another copy of the mesh that has been unwrapped so.
    fn like(object: &Object, first: &Self, unwrapped: &Atlas) -> Self {
        let (mesh, to_world) = (&unwrapped.meshes[0], object.instance.pose.to_world);
        let position = |vertex: u32| to_world.apply(object.surfaces.vertices[vertex as usize].position).into();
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

/// Of a height field: whether too much of it is too steep for one chart that is seen from above.
fn has_cliffs(object: &Object) -> bool {
    let up = object.instance.pose.to_world.apply(Vec3::y()).cast::<f64>().normalize();
    let (mut steep, mut all) = (0.0, 0.0);
    for [first, second] in object.triangles().map(|triangle| object.sides(triangle)) {
        let normal = first.cross(&second);
        let is_steep = normal.dot(&up).abs() < CLIFF_COSINE * normal.norm();
        (steep, all) = (steep + f64::from(is_steep) * normal.norm(), all + normal.norm());
    }
    steep > MOST_CLIFFS * all
}

/// The same for objects that differ only in their size and place, or nearly.
fn likeness(level: &Level, object: &Object) -> (usize, Option<bool>, [i32; 6]) {
    let [x, y, z] =
        [Vec3::x(), Vec3::y(), Vec3::z()].map(|axis| object.instance.pose.to_world.apply(axis).cast::<f64>());
    let metric = [x.dot(&x), y.dot(&y), z.dot(&z), x.dot(&y), y.dot(&z), z.dot(&x)];
    let scale = 48.0 / (metric[0] + metric[1] + metric[2]);
    let is_lit = (object.instance.material != NONE).then(|| level.is_lit(object, 0));
    (Arc::as_ptr(&object.surfaces.triangles).addr(), is_lit, metric.map(|term| (term * scale).round() as i32))
}

fn failure(error: uvunwrap::Error) -> Error {
    match error {
        uvunwrap::Error::Cancelled => Error::Stopped,
        other => Error::Unbakeable(format!("the scene cannot be unwrapped: {other}")),
    }
}

/// One for each object.
fn sheets(level: &Level, keeps_uvs: bool, watch: Watch) -> Result<Vec<Sheet>, Error> {
    let mut groups: HashMap<_, Vec<usize>> = HashMap::new();
    (0..).zip(&level.objects).for_each(|(at, object)| groups.entry(likeness(level, object)).or_default().push(at));
    let of_group = |group: Vec<usize>| {
        let own = |at: usize| Sheet::of(level, &level.objects[at], keeps_uvs);
        let first = own(group[0]);
        if group.len() == 1 || first.ignored.len() <= FEW_TRIANGLES || first.uvs.is_some() {
            return Ok([(group[0], first)].into_iter().chain(group[1..].iter().map(|&at| (at, own(at)))).collect());
        }
        let object = &level.objects[group[0]];
        let area: f64 = object.triangles().map(|triangle| object.area(triangle)).sum();
        let density = Density::Fixed { texels_per_unit: (256.0 / area.sqrt()) as f32, page_size: None };
        let options = Options { density, max_chart_size: 1024, packing: Packing::Fast, ..Options::default() };
        let unwrapped =
            uvunwrap::generate_with_progress(&[first.input()], &options, |_| watch(0.0)).map_err(failure)?;
        Ok(group.iter().map(|&at| (at, Sheet::like(&level.objects[at], &first, &unwrapped))).collect())
    };
    let mut all: Vec<_> = groups
        .into_par_iter()
        .map(|(_, group)| of_group(group))
        .collect::<Result<Vec<Vec<_>>, Error>>()?
        .into_iter()
        .flatten()
        .collect();
    all.sort_unstable_by_key(|(at, _)| *at);
    Ok(all.into_iter().map(|(_, sheet)| sheet).collect())
}

fn check_count(atlases: f64, &Settings { size, density, .. }: &Settings) -> Result<(), Error> {
    let most = limits::atlases(size);
    if atlases <= most.into() {
        return Ok(());
    }
    let (cause, remedy) = match density {
        Some(density) => (format!("at a density of {density} the scene needs"), "lower the density"),
        None => ("the scene has so many charts that it needs".into(), "make them larger"),
    };
    Err(Error::Unbakeable(format!(
        "{cause} at least {:.0} atlases of {size}x{size}, and the limit is {most}; {remedy}",
        atlases.ceil()
    )))
}

impl Layout {
    /// What could not be done as it was asked for goes into `warnings`.
    pub fn unwrap(level: &Level, settings: &Settings, watch: Watch, warnings: &mut Vec<String>) -> Result<Self, Error> {
        let (&Settings { size, density, padding, .. }, area) = (settings, level.area());
        if area == 0.0 {
            return Err(Error::Unbakeable("the scene has no matte surface to bake".into()));
        } else if 4 * padding > size {
            return Err(Error::Unbakeable(format!(
                "a padding of {padding} leaves no room in an atlas of {size}x{size}"
            )));
        }
        if settings.keeps_uvs && level.objects.iter().all(|object| object.surfaces.second_uvs.is_empty()) {
            warnings.push("no mesh has a second set of UVs to keep".into());
        } else if settings.keeps_uvs && density.is_none() {
            match kept::layout(level, size) {
                Ok(layout) => {
                    let why =
                        format!("at {size}x{size} some of the kept charts are under two texels apart, and may bleed");
                    warnings.extend(kept::is_cramped(&layout).then_some(why));
                    return Ok(layout);
                }
                Err(why) => warnings.push(format!(
                    "the second UVs do not make one atlas, since {why}; their islands are kept, and packed anew"
                )),
            }
        }
        let wanted = density.map_or(0.0, |density| area * f64::from(density).powi(2));
        check_count(wanted / f64::from(size * size), settings)?;

        let sheets = sheets(level, settings.keeps_uvs, watch)?;
        let fixed = |texels_per_unit| Density::Fixed { texels_per_unit, page_size: Some(size) };
        let options = Options {
            density: density.map_or(Density::Auto { page_size: size }, fixed),
            max_chart_size: density.map_or(0, |_| size - 2 * padding),
            packing: if settings.is_preview { Packing::Fast } else { Packing::Shape },
            padding,
            ..Options::default()
        };
        let report = |Progress { stage, done, total, .. }: Progress| match stage {
            Stage::Parameterizing => watch(0.5 * done as f64 / total.unwrap_or(done).max(1) as f64),
            Stage::Segmenting => watch(0.0),
            _ => watch(1.0 - 0.5 * 0.8f64.powi(done as i32)),
        };
        let inputs = Vec::from_iter(sheets.iter().map(Sheet::input));
        let atlas = uvunwrap::generate_with_progress(&inputs, &options, report).map_err(failure)?;
        check_count(atlas.page_count.into(), settings)?;
        let layout = Self::of(&atlas, &sheets, size);
        if layout.area() < 0.98 * wanted - 1.0 {
            warnings.push(format!("some charts do not fit {size}x{size} at that density, and get a lower one"));
        } else if density.is_none() && atlas.page_count > 1 {
            let (charts, count) = (atlas.chart_count, atlas.page_count);
            warnings.push(format!("{charts} charts do not fit one atlas of {size}x{size}, and get {count}"));
        } else if density.is_none() && layout.area() < LEAST_FILL * layout.texel_count() as f64 {
            warnings
                .push(format!("the padding of its charts leaves them very little of {size}x{size}; make it larger"));
        }
        Ok(layout)
    }

    fn of(atlas: &Atlas, sheets: &[Sheet], size: u32) -> Self {
        let (mut corners, mut charts, mut atlases) = (Vec::new(), Vec::new(), vec![0; atlas.chart_count as usize]);
        for (mesh, sheet) in atlas.meshes.iter().zip(sheets) {
            for (indices, &is_ignored) in mesh.indices.as_chunks::<3>().0.iter().zip(&sheet.ignored) {
                let vertices = indices.map(|index| mesh.vertices[index as usize]);
                corners.push(vertices.map(|it| [it.uv[0] * atlas.width as f32, it.uv[1] * atlas.height as f32]));
                let home = vertices[0].chart.zip(vertices[0].page).filter(|_| !is_ignored);
                home.into_iter().for_each(|(chart, page)| atlases[chart as usize] = page);
                charts.push(home.map_or(NONE, |(chart, _)| chart));
            }
        }
        Self { size, corners, charts, atlases }
    }
}
