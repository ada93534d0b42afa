use super::check;
use crate::{Error, MaterialId, NodeId, Result, Scene};
use tandem_world::limits;

/// One of a node's many spheres.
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
    /// A grey one, in its node's space. With a radius of 0 it is not shown.
    pub fn new(centre: [f32; 3], radius: f32) -> Self {
        Self { centre, radius, material: None }
    }

    /// It may be any, and may glow.
    pub fn material(self, material: MaterialId) -> Self {
        Self { material: Some(material), ..self }
    }
}

/// # Particles
impl Scene {
    /// Gives a node these particles, up to 4 million, in place of any that it has. They move, are hidden and are removed with
    /// it. Keep each in its place in the list from frame to frame, which is how the denoiser follows it.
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
