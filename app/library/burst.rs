use super::check;
use crate::{Error, NodeId, Result, Scene};
use tandem_world::limits;

/// How a shape breaks into flying shards. They pass through the scene and each other, and bounce only on the `floor`.
///
/// ```
/// # use tandem::*;
/// let mut scene = Scene::new();
/// let vase = scene.add_node(Node::sphere(0.3).transform(Transform::at([0.0, 1.0, 0.0])))?;
/// scene.burst(vase, Burst::new().pieces(40).floor(0.0))?;
/// scene.set_time(scene.duration())?;
/// let across = Ray::new([-5.0, 1.0, 0.0], [1.0, 0.0, 0.0]);
/// assert!(scene.cast_ray(across).is_none());
/// scene.mend(vase)?;
/// assert!(scene.cast_ray(across).is_some());
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Burst(tandem_world::FractureParams);

impl Burst {
    /// With the defaults of a scene file's `burst`.
    pub fn new() -> Self {
        Self(tandem_world::FractureParams::DEFAULT)
    }

    /// From 2 to 100,000. The default is 100.
    pub fn pieces(self, pieces: u32) -> Self {
        Self(tandem_world::FractureParams { pieces, ..self.0 })
    }

    /// About how fast they fly apart. The default is 3 units a second.
    pub fn speed(self, speed: f32) -> Self {
        Self(tandem_world::FractureParams { speed: speed.into(), ..self.0 })
    }

    /// Along the world's −Y. The default is 9.81.
    pub fn gravity(self, gravity: f32) -> Self {
        Self(tandem_world::FractureParams { gravity: gravity.into(), ..self.0 })
    }

    /// The height in the world at which they bounce, and come to rest.
    pub fn floor(self, height: f32) -> Self {
        Self(tandem_world::FractureParams { floor: Some(height.into()), ..self.0 })
    }

    /// The seconds after which they have shrunk to nothing. The default is never if they land, and else 10.
    pub fn lifetime(self, seconds: f32) -> Self {
        Self(tandem_world::FractureParams { lifetime: Some(seconds.into()), ..self.0 })
    }

    /// Each seed breaks a shape in its own way.
    pub fn seed(self, seed: u32) -> Self {
        Self(tandem_world::FractureParams { seed, ..self.0 })
    }
}

impl Default for Burst {
    fn default() -> Self {
        Self::new()
    }
}

/// # Debris
impl Scene {
    /// Breaks a node's shape, which must not be a plane, at the present [`time`](Self::time). The shards are still
    /// that node's, but no longer move or pause with it. See [`Burst`].
    pub fn burst(&mut self, node: NodeId, Burst(burst): Burst) -> Result<()> {
        check::count("the number of pieces", burst.pieces, 2..=limits::PIECES)?;
        check::numbers("speed and gravity", &[burst.speed as f32, burst.gravity as f32], check::NON_NEGATIVE)?;
        check::number("a floor's height", burst.floor.unwrap_or(0.0) as f32, check::ANY)?;
        check::number("a lifetime", burst.lifetime.unwrap_or(1.0) as f32, 1e-9..=check::MAX_MAGNITUDE)?;
        self.world.set_fracture(node.0, Some(burst)).map_err(Error::edit)
    }

    /// Makes a node whole, and calls off any burst that is still to come.
    pub fn mend(&mut self, node: NodeId) -> Result<()> {
        self.world.set_fracture(node.0, None).map_err(Error::edit)
    }
}
