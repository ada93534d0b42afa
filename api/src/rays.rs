//! Ray queries for picking and game logic.

use crate::{NodeId, Scene};
use nalgebra::Vector3;
use std::fmt;
use std::sync::Arc;
use tandem_kernels::instance::Shape;
use tandem_kernels::math::Vec3;
use tandem_kernels::ray_cast;
use tandem_renderer::InstructionSet;
use tandem_tiles::HostScene;
use tandem_world::InstanceOwner;

/// A ray for [`Scene::cast_ray`] or [`RayCaster::cast`]. A ray with a zero direction, or with an origin or direction
/// that is not finite, hits nothing.
///
/// ```
/// # use tandem::*;
/// let mut scene = Scene::new();
/// scene.add_node(Node::plane())?;
/// let down = Ray::new([0.0, 1.5, 0.0], [0.0, -1.0, 0.0]);
/// assert_eq!(scene.cast_ray(down).map(|hit| (hit.distance, hit.normal)), Some((1.5, [0.0, 1.0, 0.0])));
/// assert!(scene.cast_ray(down.max_distance(1.0)).is_none());
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[must_use]
pub struct Ray {
    /// The starting point, in world space.
    pub origin: [f32; 3],
    /// The direction, which need not be normalised.
    pub direction: [f32; 3],
    /// Surfaces at this distance or beyond are ignored. It is in world units, whatever the length of `direction`.
    pub max_distance: f32,
}

impl Ray {
    /// Creates a ray of unlimited length.
    pub fn new(origin: [f32; 3], direction: [f32; 3]) -> Self {
        Self { origin, direction, max_distance: f32::INFINITY }
    }

    /// Limits the ray's length, as for a line-of-sight test.
    pub fn max_distance(self, max_distance: f32) -> Self {
        Self { max_distance, ..self }
    }
}

/// The closest intersection of a [`Ray`] with a surface whose opacity is at least 0.5. Rays hit glass too.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hit {
    /// The node that was hit.
    pub node: NodeId,
    /// The distance from the ray's origin, in world units.
    pub distance: f32,
    /// The hit point, in world space.
    pub position: [f32; 3],
    /// The unit geometric normal, flipped to the side that the ray came from.
    pub normal: [f32; 3],
    /// Whether the ray hit the front (outside) of the surface.
    pub is_front: bool,
    /// The index of the triangle in its mesh, or `None` for an analytic shape or a shard.
    pub triangle: Option<u32>,
    /// The index of the [particle](Scene::set_particles), mosaic tile or scattered copy within the node, if one of
    /// those was hit.
    pub particle: Option<u32>,
}

/// An immutable snapshot of a scene, for casting rays from any number of threads while the scene keeps changing. It is
/// cheap to clone.
///
/// ```
/// # use tandem::*;
/// let mut scene = Scene::new();
/// let wall = scene.add_node(Node::sphere(1.0))?;
/// let caster = scene.ray_caster();
/// let guard = std::thread::spawn(move || caster.cast(Ray::new([0.0, 0.0, 5.0], [0.0, 0.0, -1.0])));
/// scene.remove_node(wall)?;
/// assert_eq!(guard.join().unwrap().map(|hit| hit.node), Some(wall));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct RayCaster(Arc<CasterData>);

struct CasterData {
    host: HostScene,
    /// The world-space position of the snapshot's origin.
    origin: Vector3<f64>,
    /// Indexed by instance.
    owners: Vec<Option<InstanceOwner>>,
    instructions: InstructionSet,
}

impl RayCaster {
    /// Returns the closest hit, if there is one.
    pub fn cast(&self, ray: Ray) -> Option<Hit> {
        let CasterData { host, origin, owners, instructions } = &*self.0;
        let direction = Vec3::from(ray.direction).cast::<f64>().try_normalize(0.0)?.cast::<f32>().into();
        let is_finite = [ray.origin, direction].as_flattened().iter().all(|number| number.is_finite());
        let t_max = if is_finite && ray.max_distance > 0.0 { ray.max_distance.min(f32::MAX) } else { return None };
        let local_origin = (Vec3::from(ray.origin).cast() - origin).cast::<f32>();
        let ray = tandem_bvh::Ray { origin: local_origin.into(), direction, t_max };
        let hit = instructions.first_hit(host, ray)?;
        let surface = ray_cast::surface_at(host.scene(), &ray, &hit);
        let InstanceOwner { node, is_fractured, instancer_index } = owners[hit.instance as usize]?;
        let is_mesh = matches!(host.snapshot.instances[hit.instance as usize].shape, Shape::Mesh(_));
        Some(Hit {
            node: NodeId(node),
            distance: hit.t,
            position: (surface.position.cast() + origin).cast::<f32>().into(),
            normal: surface.normal.into(),
            is_front: surface.is_front(),
            triangle: (is_mesh && !is_fractured).then_some(hit.triangle),
            particle: instancer_index,
        })
    }
}

impl fmt::Debug for RayCaster {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("RayCaster").finish_non_exhaustive()
    }
}

/// Rays are cast on the CPU, and need no renderer. The first ray after an edit updates the BVHs, on rayon's global
/// thread pool, and the next frame reuses that work. So in each tick, batch the edits and batch the rays, rather than
/// interleaving them.
impl Scene {
    /// Returns the closest hit, if there is one. See [`Ray`].
    pub fn cast_ray(&mut self, ray: Ray) -> Option<Hit> {
        self.ray_caster().cast(ray)
    }

    /// Returns a snapshot of the scene as it is now, for casting rays. See [`RayCaster`].
    pub fn ray_caster(&mut self) -> RayCaster {
        let snapshot = self.world.commit();
        self.caster.take_if(|caster| !Arc::ptr_eq(&caster.0.host.snapshot, &snapshot));
        let build = || CasterData {
            host: HostScene::new(&snapshot),
            origin: self.world.origin(),
            owners: self.world.instance_owners(),
            instructions: InstructionSet::detect(),
        };
        self.caster.get_or_insert_with(|| RayCaster(Arc::new(build()))).clone()
    }
}
