//! Fracturing shapes into debris.

use crate::check;
use crate::{Error, NodeId, Result, Scene};
use tandem_world::limits;

/// Settings for shattering a shape into flying shards, for [`Scene::burst`]. The shards pass through the scene and each
/// other, and bounce only on the [`floor`](Self::floor).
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
    /// Creates the default settings, which are those of `burst` in a scene file.
    pub fn new() -> Self {
        Self(tandem_world::FractureParams::DEFAULT)
    }

    /// Sets the number of shards, from 2 to 100,000. The default is 100.
    pub fn pieces(self, pieces: u32) -> Self {
        Self(tandem_world::FractureParams { pieces, ..self.0 })
    }

    /// Sets the approximate speed at which the shards fly apart. The default is 3 units per second.
    pub fn speed(self, speed: f32) -> Self {
        Self(tandem_world::FractureParams { speed: speed.into(), ..self.0 })
    }

    /// Sets the acceleration along the world's −Y, in units per second squared. The default is 9.81.
    pub fn gravity(self, gravity: f32) -> Self {
        Self(tandem_world::FractureParams { gravity: gravity.into(), ..self.0 })
    }

    /// Sets the world-space height at which the shards bounce and come to rest. By default there is no floor.
    pub fn floor(self, height: f32) -> Self {
        Self(tandem_world::FractureParams { floor: Some(height.into()), ..self.0 })
    }

    /// Sets the time in seconds by which the shards have shrunk to nothing. By default they stay for ever if they land
    /// on a floor, and otherwise last 10 seconds.
    pub fn lifetime(self, seconds: f32) -> Self {
        Self(tandem_world::FractureParams { lifetime: Some(seconds.into()), ..self.0 })
    }

    /// Sets the random seed. Each seed breaks the shape differently.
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
    /// Shatters a node's shape at the current [`time`](Self::time). The shape must not be a plane. The shards still
    /// belong to the node, but no longer move or pause with it. See [`Burst`].
    pub fn burst(&mut self, node: NodeId, Burst(burst): Burst) -> Result<()> {
        check::count("the number of pieces", burst.pieces, 2..=limits::PIECES)?;
        check::numbers("speed and gravity", &[burst.speed as f32, burst.gravity as f32], check::NON_NEGATIVE)?;
        check::number("a floor's height", burst.floor.unwrap_or(0.0) as f32, check::ANY)?;
        check::number("a lifetime", burst.lifetime.unwrap_or(1.0) as f32, 1e-9..=check::MAX_MAGNITUDE)?;
        self.world.set_fracture(node.0, Some(burst)).map_err(Error::edit)
    }

    /// Restores a shattered node, and cancels any burst that has yet to happen.
    pub fn mend(&mut self, node: NodeId) -> Result<()> {
        self.world.set_fracture(node.0, None).map_err(Error::edit)
    }
}
