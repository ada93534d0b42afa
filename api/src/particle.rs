//! Sphere particles.

use crate::check;
use crate::{Error, MaterialId, NodeId, Result, Scene};
use tandem_world::limits;

/// One of the many spheres that a node can hold. See [`Scene::set_particles`].
///
/// ```
/// # use tandem::*;
/// let mut scene = Scene::new();
/// let (spray, water) = (scene.add_node(Node::group())?, scene.add_material(Material::glass(1.33))?);
/// let drops = Vec::from_iter((0..1000).map(|at| Particle::new([at as f32, 0.0, 0.0], 0.25).material(water)));
/// scene.set_particles(spray, &drops)?;
/// let hit = scene.cast_ray(Ray::new([7.0, 0.0, 5.0], [0.0, 0.0, -1.0])).unwrap();
/// assert_eq!((hit.node, hit.particle), (spray, Some(7)));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Particle {
    centre: [f32; 3],
    radius: f32,
    material: Option<MaterialId>,
}

impl Particle {
    /// Creates a grey particle, in its node's local space. A particle with a radius of 0 is not rendered.
    pub fn new(centre: [f32; 3], radius: f32) -> Self {
        Self { centre, radius, material: None }
    }

    /// Sets the material, which may be of any kind, including emissive.
    pub fn material(self, material: MaterialId) -> Self {
        Self { material: Some(material), ..self }
    }
}

/// # Particles
impl Scene {
    /// Replaces a node's particles, up to 4 million. They move with the node, and are hidden and removed with it.
    ///
    /// Keep each particle at the same index from frame to frame, since that is how the denoiser tracks its motion.
    pub fn set_particles(&mut self, node: NodeId, particles: &[Particle]) -> Result<()> {
        check::count("the number of particles", particles.len().try_into().unwrap_or(u32::MAX), 0..=limits::INSTANCES)?;
        for particle in particles {
            check::numbers("a particle's centre", &particle.centre, check::ANY)?;
            check::numbers("a particle's radius", &[particle.radius], 0.0..=*check::LENGTH.end())?;
        }
        let spheres = particles
            .iter()
            .map(|particle| (particle.centre, particle.radius, particle.material.map(|material| material.0)));
        self.world.set_particles(node.0, spheres).map_err(Error::edit)
    }
}
