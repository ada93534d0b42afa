//! Converts a scene file's animation (keyframes, deformers and bursts) and cameras to the world's types.

use crate::asset::obj::{self, Geometry};
use crate::asset::tmesh::PoseReader;
use crate::diagnostic::quoted;
use crate::scene_file::{self as file, Animation, CameraKey, Located, Source, Triple, vector};
use crate::{AssetCache, Diagnostic, files};
use nalgebra::{SVector, Vector1, Vector3};
use std::collections::{HashMap, HashSet};
use std::path::Path;
use tandem_world::animation::camera::CameraPath;
use tandem_world::animation::deform::Deform;
use tandem_world::animation::track::{Curve, Repeat, Timing, Track};
use tandem_world::animation::{KeyedTransform, NodeAnimation, Trigger, fracture};
use tandem_world::description::{ShapeKind, shape};
use tandem_world::geometry::Vertex;
use tandem_world::geometry::{MeshGeometry, smooth_normals};
use tandem_world::memory::Cost;
use tandem_world::view::{
    Aperture, CameraParams, CameraSource, DEFAULT_FOV, Frustum, LensOverride, Projection, View, fov_of,
};
use tandem_world::{FractureParams, World};

/// Keyframes, checked to be non-empty and sorted by time.
struct Keys<K> {
    timing: Timing,
    keys: Vec<(f64, K)>,
}

impl<K> Keys<K> {
    fn new(Animation { keys, curve, repeat }: Animation<K>, time: impl Fn(&K) -> f64) -> Result<Self, String> {
        let keys: Vec<_> = keys.into_iter().map(|key| (time(&key), key)).collect();
        let (Some(&(first, _)), Some(&(last, _))) = (keys.first(), keys.last()) else {
            return Err("an animation needs at least one key".into());
        };
        if let Some([(earlier, _), (later, _)]) = keys.array_windows().find(|[a, b]| b.0 < a.0) {
            return Err(format!("keys must be in order of time, but {later} comes after {earlier}"));
        }
        let curve = match curve {
            file::Curve::Step => Curve::Step,
            file::Curve::Linear => Curve::Linear,
            file::Curve::Smooth => Curve::Smooth,
        };
        let repeat = match repeat {
            file::Repeat::Once => Repeat::Once,
            file::Repeat::Loop => Repeat::Loop,
            file::Repeat::PingPong => Repeat::PingPong,
        };
        Ok(Self { timing: Timing { first, last, curve, repeat }, keys })
    }

    /// A track of the keys for which `value` returns something.
    fn track<const N: usize>(&self, mut value: impl FnMut(&K) -> Option<SVector<f64, N>>) -> Track<N> {
        Track {
            timing: self.timing,
            keys: self.keys.iter().filter_map(|(time, key)| Some((*time, value(key)?))).collect(),
        }
    }

    fn vectors(&self, value: impl Fn(&K) -> Option<Triple>) -> Track<3> {
        self.track(|key| value(key).map(vector))
    }

    fn numbers(&self, value: impl Fn(&K) -> Option<f64>) -> Track<1> {
        self.track(|key| value(key).map(Vector1::new))
    }
}

/// The fields of a camera that do not place it.
fn lens(camera: &file::Camera) -> Result<LensOverride, String> {
    if camera.fov.is_some() && camera.focal_length.is_some() {
        return Err("a camera has a `fov` or a `focal_length`, not both".into());
    }
    let aperture = match (camera.aperture, camera.f_stop) {
        (Some(_), Some(_)) => return Err("a camera has an `aperture` or an `f_stop`, not both".into()),
        (None, Some(f_stop)) => Aperture::FStop(f_stop.0),
        (radius, None) => Aperture::Radius(radius.unwrap_or_default().0),
    };
    Ok(LensOverride {
        fov: camera.fov.map(|fov| fov.0).or(camera.focal_length.map(|length| fov_of(length.0))),
        aperture,
        focus_distance: camera.focus_distance.map(|distance| distance.0),
        projection: camera.projection.map(|projection| match projection {
            file::Projection::Perspective => Projection::Perspective,
            file::Projection::Orthographic => Projection::Orthographic,
            file::Projection::Panoramic => Projection::Panoramic,
        }),
        height: camera.height.map(|height| height.0),
        shift: camera.shift.map(|shift| shift.map(|amount| amount.0)),
        near: camera.near.map(|near| near.0),
        far: camera.far.map(|far| far.0),
    })
}

/// The camera's rest parameters. A missing `position` or `look_at` is taken from the first key that has one.
fn rest_params(camera: &file::Camera, keys: Option<&Keys<CameraKey>>) -> Result<CameraParams, String> {
    let required = |name: &str, value: Option<Triple>, keyed: fn(&CameraKey) -> Option<Triple>| {
        let first_key = || keys?.keys.iter().find_map(|(_, key)| keyed(key));
        value.or_else(first_key).map(vector).ok_or(format!("the camera has no `{name}`"))
    };
    let lens = lens(camera)?;
    Ok(CameraParams {
        position: required("position", camera.position, |key| key.position)?,
        look_at: required("look_at", camera.look_at, |key| key.look_at)?,
        up: camera.up.map(vector),
        fov: lens.fov.unwrap_or(DEFAULT_FOV),
        aperture: lens.aperture,
        focus_distance: lens.focus_distance,
        frustum: lens.apply_to(Frustum::default()),
    })
}

pub fn static_view(camera: file::Camera) -> Result<View, String> {
    if camera.animation.is_some() {
        Err("a bookmark has no `animation`".into())
    } else {
        Ok(rest_params(&camera, None)?.view()?)
    }
}

/// What a scene file's `camera` sets in the world. The default is for a file that has none.
#[derive(Default)]
pub struct CameraSetup {
    pub camera: Option<CameraSource>,
    path: Option<CameraPath>,
    lens_override: Option<LensOverride>,
}

impl CameraSetup {
    pub fn new(mut camera: file::Camera) -> Result<Self, String> {
        let mut setup = Self::default();
        if let file::Camera { position: None, look_at: None, up: None, animation: None, .. } = camera {
            setup.lens_override = Some(lens(&camera)?);
            return Ok(setup);
        }
        let keys = camera.animation.take().map(|animation| Keys::new(animation, |key| key.time.0)).transpose()?;
        let mut rest = rest_params(&camera, keys.as_ref())?;
        if let Some(keys) = keys {
            let path = CameraPath {
                rest,
                position: keys.vectors(|key| key.position),
                look_at: keys.vectors(|key| key.look_at),
                up: keys.vectors(|key| key.up),
                fov: keys.numbers(|key| Some(key.fov?.0)),
                aperture: keys.numbers(|key| Some(key.aperture?.0)),
                focus_distance: keys.numbers(|key| Some(key.focus_distance?.0)),
            };
            for &(time, _) in &keys.keys {
                path.params(time).view().map_err(|why| format!("at time {time}, {why}"))?;
            }
            rest = path.params(keys.timing.first);
            setup.path = Some(path);
        }
        setup.camera = Some(CameraSource::Fixed(rest.view()?));
        Ok(setup)
    }

    pub fn install(self, world: &mut World) {
        world.camera = self.camera;
        world.camera_path = self.path;
        world.lens_override = self.lens_override;
    }
}

pub fn is_animated(node: &file::Node) -> bool {
    node.animation.is_some() || vector(node.spin) != Vector3::zeros() || !node.deform.is_empty() || node.burst.is_some()
}

/// Reserves the memory that [`add_animation`] will allocate for these nodes.
pub fn reserve_memory<'s>(
    world: &World,
    source: Source<'s>,
    nodes: &[(u32, &file::Node<'s>)],
) -> Result<(), Diagnostic> {
    let mut costs = vec![NodeAnimation::cost(nodes.len())];
    let mut locations = vec![Diagnostic::in_file(source.path, "its animated nodes")];
    for &(index, node) in nodes {
        let [triangles, vertices] = world.tessellated_size(index);
        if let Some(first) = node.deform.first() {
            costs.push(Cost::animated_mesh(triangles, vertices));
            locations.push(source.error(first, format!("this deformation of {triangles} triangles")));
        }
        for located in &node.deform {
            if let file::Deform::Morph { keys, .. } = source.parse(located)? {
                let poses = HashSet::<_>::from_iter(keys.iter().flat_map(|key| &key.file)).len();
                costs.push(Cost::vertices(poses * vertices));
                locations.push(source.error(located, format!("these {poses} poses")));
            }
        }
        if let Some(located) = &node.burst {
            let pieces = source.parse(located)?.pieces.map_or(FractureParams::DEFAULT.pieces, |pieces| pieces.0);
            costs.push(fracture::cost(triangles, pieces));
            locations.push(source.error(located, format!("this burst of {pieces} pieces")));
        }
    }
    let reserved = source.cache.memory.reserve_all(&costs, |index| &locations[index].message);
    reserved.map_err(|(index, why)| locations[index].with_message(why))
}

/// Adds a node's keyframes, deformers and burst. Call it on parents first, because a burst starts from the node's
/// animated world transform.
pub fn add_animation<'s>(
    world: &mut World,
    source: Source<'s>,
    index: u32,
    node: &file::Node<'s>,
    cache: &AssetCache,
) -> Result<(), Diagnostic> {
    let read_keys = |located: &Located<'s, Animation<file::NodeKey>>| {
        Keys::new(source.parse(located)?, |key| key.time.0).map_err(|why| source.error(located, why))
    };
    let keys = node.animation.as_ref().map(read_keys).transpose()?;
    let animation = world.animations.entry(index).or_default();
    let track = |value: fn(&file::NodeKey) -> Option<Triple>| keys.as_ref().map(|keys| keys.vectors(value));
    let [position, rotation, scale] = super::nodes::trs(node);
    animation.keyed_transform = Some(KeyedTransform {
        tracks: [
            (track(|key| key.position), position),
            (track(|key| key.rotation), rotation),
            (track(|key| key.scale), scale),
        ],
        spin: vector(node.spin).map(f64::to_radians),
    });
    animation.visibility = keys.map(|keys| {
        let mut track = keys.numbers(|key| key.visible.map(f64::from));
        track.timing.curve = Curve::Step;
        // Before the first visibility key, the node's `visible` field applies.
        track.keys.insert(0, (-1.0, Vector1::new(super::nodes::is_visible(node).into())));
        track
    });

    if let Some(first) = node.deform.first() {
        if world.graph.nodes[index].renderable.is_some_and(|renderable| renderable.is_solid()) {
            return Err(source.error(first, "cannot deform it: a solid has no vertices to bend"));
        }
        let rest = world.tessellate(index).map_err(|why| source.error(first, format!("cannot deform it: {why}")))?;
        let steps =
            node.deform.iter().map(|located| deform(source, located, node, &rest, cache)).collect::<Result<_, _>>()?;
        world.add_deformer(index, rest, steps);
    }
    if let Some(located) = &node.burst {
        let desc = source.parse(located)?;
        let default = FractureParams::DEFAULT;
        let burst = FractureParams {
            pieces: desc.pieces.map_or(default.pieces, |pieces| pieces.0),
            speed: desc.speed.map_or(default.speed, |speed| speed.0),
            gravity: desc.gravity.map_or(default.gravity, |gravity| gravity.0),
            floor: desc.floor.map(|floor| floor.0),
            lifetime: desc.lifetime.map(|lifetime| lifetime.0),
            seed: desc.seed.map_or(index, |seed| seed.0),
        };
        let estimate = fracture::cost(world.tessellated_size(index)[0], burst.pieces);
        let cost = world.add_fracture(index, Trigger::Local(desc.time.0), burst);
        let cost = cost.map_err(|why| source.error(located, format!("cannot burst it: {why}")))?;
        // Long, thin triangles fracture into more faces than the estimate allows for.
        source.reserve(located, Cost::bytes(cost.resident.saturating_sub(estimate.resident)), "this burst")?;
    }
    Ok(())
}

fn deform<'s>(
    source: Source<'s>,
    located: &Located<'s, file::Deform>,
    node: &file::Node<'s>,
    rest: &MeshGeometry,
    cache: &AssetCache,
) -> Result<Deform, Diagnostic> {
    let error = |why: String| source.error(located, why);
    Ok(match source.parse(located)? {
        file::Deform::Wave { amplitude, direction, wavelength, period } => {
            let direction = direction.map_or(Vector3::x(), vector).try_normalize(1e-30);
            let direction = direction.ok_or_else(|| error("the wave's `direction` is zero".into()))?;
            let frequency = (direction / wavelength.map_or(1.0, |length| length.0)).cast();
            Deform::Wave {
                amplitude: vector(amplitude).cast(),
                frequency,
                period: period.map_or(1.0, |period| period.0),
            }
        }
        file::Deform::Twist { angle, period } => {
            Deform::Twist { turns: (angle.0 / 360.0) as f32, period: period.map_or(1.0, |period| period.0) }
        }
        file::Deform::Morph { keys, curve, repeat } => {
            let keys = Keys::new(Animation { keys, curve, repeat }, |key| key.time.0).map_err(error)?;
            let shape = node.shape.as_ref().map(|shape| source.parse(shape)).transpose()?;
            let Some(shape) = shape.filter(|shape| {
                shape.desc.kind == ShapeKind::Mesh && shape.desc.params.integer(&shape::SUBDIVIDE) == 0
            }) else {
                return Err(error("only a `Mesh` can be morphed, and not one that is subdivided".into()));
            };
            let find = |name: &str| source.find(located, "mesh", name).inspect(|path| cache.track_file(path));
            let base = MorphBase::read(&find(shape.file_name())?, cache)?;
            let mut poses = Vec::new();
            let mut loaded = HashMap::from([(None, rest.vertices.clone())]);
            for name in keys.keys.iter().map(|(_, key)| key.file.as_deref()) {
                if let (Some(name), false) = (name, loaded.contains_key(&name)) {
                    let posed = match &base {
                        MorphBase::Obj(base) => morph_target(base, obj::read_geometry(&find(name)?, &cache.memory)?)
                            .map_err(|why| error(format!("{} is not a pose of this mesh: {why}", quoted(name))))?,
                        MorphBase::Tmesh(reader) => reader.read(&find(name)?)?,
                    };
                    loaded.insert(Some(name), posed.into());
                }
                poses.push(loaded[&name].clone());
            }
            let mut key_indices = (0..).map(f64::from).map(Vector1::new);
            Deform::Morph { track: keys.track(|_| key_indices.next()), poses }
        }
    })
}

/// A mesh that is morphed. Its poses are files of the same format.
enum MorphBase {
    Obj(Box<Geometry>),
    Tmesh(PoseReader),
}

impl MorphBase {
    fn read(path: &Path, cache: &AssetCache) -> Result<Self, Diagnostic> {
        Ok(match files::extension(path).as_str() {
            "tmesh" => Self::Tmesh(PoseReader::new(path)?),
            _ => Self::Obj(obj::read_geometry(path, &cache.memory)?.into()),
        })
    }
}

/// The vertices of `base`, moved to the positions of the corresponding `v` statements in `pose`.
fn morph_target(base: &Geometry, mut pose: Geometry) -> Result<Vec<Vertex>, String> {
    pose.move_origin_to(base.origin);
    if pose.positions.len() != base.positions.len() {
        return Err(format!("it has {} `v` statements, not {}", pose.positions.len(), base.positions.len()));
    }
    if pose.position_indices == base.position_indices {
        return Ok(pose.vertices);
    }
    // The pose shares its vertices differently, so its normals do not line up and must be recomputed.
    let moved =
        |(vertex, &source): (&Vertex, &u32)| Some(Vertex { position: pose.positions[source as usize]?, ..*vertex });
    let vertices: Option<Vec<_>> = base.vertices.iter().zip(&base.position_indices).map(moved).collect();
    let mut vertices = vertices.ok_or("one of its vertices is not three finite numbers")?;
    smooth_normals(&base.triangles, &mut vertices);
    for (vertex, _) in
        vertices.iter_mut().zip(&base.vertices).filter(|(_, original)| original.normal == Vector3::zeros())
    {
        vertex.normal = Vector3::zeros();
    }
    Ok(vertices)
}
