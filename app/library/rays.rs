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

/// A ray to cast. One with no direction, or with numbers that are not finite, hits nothing.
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
    /// Where it starts.
    pub origin: [f32; 3],
    /// Of any length.
    pub direction: [f32; 3],
    /// Nothing this far away is hit.
    pub max_distance: f32,
}

impl Ray {
    /// An endless ray.
    pub fn new(origin: [f32; 3], direction: [f32; 3]) -> Self {
        Self { origin, direction, max_distance: f32::INFINITY }
    }

    /// Ends it, as a line of sight needs.
    pub fn max_distance(self, max_distance: f32) -> Self {
        Self { max_distance, ..self }
    }
}

/// Where a [`Ray`] first meets a surface that is at least half opaque. Glass counts.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hit {
    /// Whose shape it is.
    pub node: NodeId,
    /// From the ray's origin, in the world's units.
    pub distance: f32,
    /// In the world.
    pub position: [f32; 3],
    /// The face's unit normal, on the side from which the ray came.
    pub normal: [f32; 3],
    /// Whether that side is the front, or outside.
    pub is_front: bool,
    /// Its place among the mesh's triangles; `None` for an exact shape or a shard.
    pub triangle: Option<u32>,
    /// Its place among the node's [particles](Scene::set_particles), tiles or scattered copies, if it is one.
    pub particle: Option<u32>,
}

/// A scene as it was at one moment, for casting rays from any number of threads while the scene goes on changing.
/// Cloning it is cheap.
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
    /// What its snapshot is measured from.
    origin: Vector3<f64>,
    owners: Vec<Option<InstanceOwner>>,
    instructions: InstructionSet,
}

impl RayCaster {
    /// The nearest hit.
    pub fn cast(&self, ray: Ray) -> Option<Hit> {
        let CasterData { host, origin, owners, instructions } = &*self.0;
        let direction = Vec3::from(ray.direction).cast::<f64>().try_normalize(0.0)?.cast::<f32>().into();
        let is_finite = [ray.origin, direction].as_flattened().iter().all(|number| number.is_finite());
        let t_max = Some(ray.max_distance).filter(|&t_max| t_max > 0.0 && is_finite)?.min(f32::MAX);
        let local_origin = (Vec3::from(ray.origin).cast() - origin).cast::<f32>();
        let ray = tandem_bvh::Ray { origin: local_origin.into(), direction, t_max };
        let hit = instructions.first_hit(host, ray)?;
        let surface = ray_cast::surface_at(&host.scene, &ray, &hit);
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

/// # Casting rays
///
/// Rays are cast on the CPU, with no renderer. The first after an edit brings the trees up to date, on rayon's global
/// threads, which the next frame then need not do. So make a tick's edits together, and cast its rays together.
impl Scene {
    /// The nearest hit. See [`Ray`].
    pub fn cast_ray(&mut self, ray: Ray) -> Option<Hit> {
        self.ray_caster().cast(ray)
    }

    /// The scene as it is now. See [`RayCaster`].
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
