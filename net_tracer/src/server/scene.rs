//! From what a client has sent to a snapshot and its jobs. The trees are built here, so none has to be trusted.

use super::check::{self, Checked, Uses};
use super::memory::Lease;
use super::shelf::{Leases, Shelf};
use crate::wire::*;
use rayon::prelude::*;
use std::collections::HashMap;
use std::sync::Arc;
use tandem_bvh::Aabb;
use tandem_bvh::wide::WideBvh;
use tandem_kernels::instance::{Instance, Shape};
use tandem_kernels::math::Vec3;
use tandem_tiles::*;

/// About the most that is taken for each while its trees are built, for the CPU and a GPU.
const BYTES_FOR_TRIANGLE: usize = 250;
const BYTES_FOR_INSTANCE: usize = 600;
const BYTES_FOR_MESH: usize = 1024;

pub type Meshes = HashMap<MeshRef, Arc<Mesh>>;

pub struct Scene {
    pub snapshot: Arc<Snapshot>,
    pub meshes: Meshes,
    _leases: Leases,
}

pub struct Mesh {
    data: Arc<MeshData>,
    uses: Uses,
    _tree: Lease,
    _arrays: Leases,
}

impl Scene {
    /// It takes over what it can of the `last`.
    pub fn new(scene: &SceneRef, shelf: &mut Shelf, last: Option<Self>) -> Checked<Self> {
        let mut leases = Leases::new();
        let (mesh_refs, texture_refs) = (
            shelf.array::<MeshRef>(scene.meshes, &mut leases)?,
            shelf.array::<TextureRef>(scene.textures, &mut leases)?,
        );
        let checked_totals =
            last.as_ref().map(|last| (last.snapshot.sky_totals.clone(), check::sampled_sky(&last.snapshot)));
        let built = last.map_or_else(|| shelf.memory.swap_meshes(Meshes::new()), |last| last.meshes);
        let meshes = meshes(&mesh_refs, shelf, built)?;
        let instances: Arc<[Instance]> = shelf.array(scene.instances, &mut leases)?;
        leases.push(
            shelf.memory.lease(BYTES_FOR_INSTANCE * (instances.len() + mesh_refs.len() + texture_refs.len()))?.into(),
        );
        let texture = |&TextureRef { words, size: [width, height], format, levels }| {
            Ok(TextureData {
                words: shelf.array_of(words, &mut leases, u32::from_le_bytes)?,
                width,
                height,
                format,
                levels,
            })
        };
        let (textures, lights) = (texture_refs.iter().map(texture).collect::<Checked<_>>()?, &scene.lights);
        let figure_refs = shelf.array::<FigureRef>(scene.figures, &mut leases)?;
        leases.push(shelf.memory.lease(BYTES_FOR_INSTANCE * figure_refs.len())?.into());
        let figure = |&FigureRef { lumps, heights, bands, parts, bounds, kind }| {
            Ok(FigureData {
                lumps: shelf.array(lumps, &mut leases)?,
                heights: shelf.array(heights, &mut leases)?,
                bands: shelf.array(bands, &mut leases)?,
                parts: shelf.array(parts, &mut leases)?,
                bounds,
                kind,
            })
        };
        let figures = figure_refs.iter().map(figure).collect::<Checked<_>>()?;
        let mut snapshot = Snapshot {
            instances,
            top: Arc::default(),
            planes: shelf.array(scene.planes, &mut leases)?,
            meshes: mesh_refs.iter().map(|mesh| meshes[mesh].data.clone()).collect(),
            materials: shelf.array(scene.materials, &mut leases)?,
            figures,
            textures,
            lights: LightTable {
                all: shelf.array(lights.all, &mut leases)?,
                totals: shelf.array(lights.totals, &mut leases)?,
                nodes: shelf.array(lights.nodes, &mut leases)?,
                links: shelf.array(lights.links, &mut leases)?,
                parents: shelf.array(lights.parents, &mut leases)?,
                places: shelf.array(lights.places, &mut leases)?,
                near_probability: lights.near_probability,
                sky_probability: lights.sky_probability,
                distant_light: lights.distant_light,
                has_sun_discs: lights.has_sun_discs,
                strengths: [0.0; 2],
            },
            sky: scene.sky,
            sky_totals: shelf.array(scene.sky_totals, &mut leases)?,
        };
        if !checked_totals.is_some_and(|(totals, size)| {
            Arc::ptr_eq(&totals, &snapshot.sky_totals) && size == check::sampled_sky(&snapshot)
        }) {
            check::distributions(&snapshot)?;
        }
        check::scene(&snapshot, &Vec::from_iter(mesh_refs.iter().map(|mesh| &meshes[mesh].uses)))?;
        let boxes = snapshot.instances.iter().map(|instance| check::bounds(around(instance, &snapshot)));
        snapshot.top = Arc::new(Tree::new(WideBvh::over_instances(&boxes.collect::<Checked<Vec<_>>>()?)));
        Ok(Self { snapshot: snapshot.into(), meshes, _leases: leases })
    }

    pub fn job(
        &self,
        JobRef { frame, layer, tiles, samples, aids, .. }: &JobRef,
        shelf: &mut Shelf,
        stop: &Stop,
    ) -> Checked<(Job, Leases)> {
        let mut leases = Leases::new();
        let aids = AidData {
            guide: GuideData {
                splits: shelf.array(aids.splits, &mut leases)?,
                cells: shelf.array(aids.cells, &mut leases)?,
                lotteries: shelf.array(aids.lotteries, &mut leases)?,
            },
            cache: CacheData {
                probes: shelf.array(aids.probes, &mut leases)?,
                starts: shelf.array(aids.starts, &mut leases)?,
                members: shelf.array(aids.members, &mut leases)?,
            },
            texels: TexelData {
                pieces: shelf.array(aids.pieces, &mut leases)?,
                starts: shelf.array(aids.piece_starts, &mut leases)?,
            },
            past: shelf.array(aids.past, &mut leases)?,
            past_lights: shelf.array(aids.past_lights, &mut leases)?,
            picks: shelf.array(aids.picks, &mut leases)?,
            recall: aids.recall.map(|(stamp, past_frame, most_candidates)| Recall {
                stamp,
                past_frame,
                most_candidates,
            }),
        };
        check::frame(frame, &self.snapshot)?;
        let job =
            Job { aids, tiles: tiles.clone(), samples: samples.clone(), ..Job::new(&self.snapshot, *frame, stop) };
        check::job(&job).map(|()| (job.of_layer(*layer), leases))
    }
}

fn meshes(wanted: &[MeshRef], shelf: &mut Shelf, mut old: Meshes) -> Checked<Meshes> {
    let mut all: HashMap<_, _> = wanted.iter().filter_map(|mesh| old.remove_entry(mesh)).collect();
    drop(old);
    let mut new = HashMap::new();
    for mesh in wanted {
        if all.contains_key(mesh) || new.contains_key(mesh) {
            continue;
        }
        let mut arrays = Leases::new();
        let data = MeshData {
            triangles: shelf.array(mesh.triangles, &mut arrays)?,
            vertices: shelf.array(mesh.vertices, &mut arrays)?,
            colors: shelf.array(mesh.colors, &mut arrays)?,
            second_uvs: shelf.array(mesh.second_uvs, &mut arrays)?,
            tree: Tree::default(),
            is_static: mesh.is_static,
        };
        let tree = shelf.memory.lease(BYTES_FOR_MESH + BYTES_FOR_TRIANGLE * data.triangles.len())?;
        new.insert(*mesh, (data, tree, arrays));
    }
    let build = |(key, (mut data, _tree, _arrays)): (MeshRef, (MeshData, Lease, Leases))| {
        let (uses, bounds) = check::mesh(&data)?;
        let (tree, count, soup) =
            (data.tree.edit(), data.triangles.len() as u32, Indexed(&data.triangles, &data.vertices));
        if data.is_static {
            tree.build_best(count, soup);
        } else {
            tree.rebuild(count, bounds, soup);
        }
        Ok((key, Arc::new(Mesh { data: data.into(), uses, _tree, _arrays })))
    };
    all.extend(new.into_par_iter().map(build).collect::<Checked<Vec<_>>>()?);
    Ok(all)
}

/// With room for the rounding of its pose, and of a ray that is taken into its space. It is empty for a plane.
fn around(Instance { shape, pose, .. }: &Instance, snapshot: &Snapshot) -> Aabb {
    let rows = pose.to_world.0;
    let around = |bounds: Aabb| {
        let reach = pose.to_world.abs().apply(0.5 * Vec3::from(bounds.extent()));
        (pose.position + pose.to_world.apply(bounds.centre().into()), reach, bounds.magnitude())
    };
    let (centre, reach, size) = match *shape {
        Shape::Sphere => (pose.position, rows.map(|row| row.norm()).into(), 1.0),
        Shape::Solid(solid) => (pose.position, pose.to_world.abs().apply(solid.reach()), 1.0),
        Shape::Figure(figure) => around(snapshot.figures[figure as usize].aabb()),
        Shape::Mesh(mesh)
            if let bounds = snapshot.meshes[mesh as usize].tree.wide().bounds()
                && !bounds.is_empty() =>
        {
            around(bounds)
        }
        _ => return Aabb::EMPTY,
    };
    let stretch = rows.iter().map(|row| row.abs().sum()).fold(0.0, f32::max);
    Aabb { min: (centre - reach).into(), max: (centre + reach).into() }
        .grown(12.0 * f32::EPSILON * (size * stretch + pose.position.amax()))
}
