//! The scene: the other modules add its methods for loading and editing.

use crate::{Error, NodeId, RayCaster, Result, check};
use std::fmt;
use tandem_world::{Playback, World, limits};

/// Everything that is rendered: nodes, meshes, materials, textures, lights, the sky and the camera.
///
/// A scene may be edited at any time, even while a [`Renderer`](crate::Renderer) is rendering it: a frame shows the
/// scene as it was when the frame was started. Setting something to the value that it already has is not a change, so a
/// still image keeps converging. The exceptions are [`set_mesh`](Self::set_mesh) and
/// [`set_texture`](Self::set_texture), which do not compare their data.
///
/// ```
/// # use tandem::*;
/// # std::env::set_current_dir("..").unwrap();
/// let mut scene = Scene::load("scenes/knots.ron")?;
/// let knots = scene.find_node("knots").unwrap();
/// scene.set_transform(knots, Transform::IDENTITY.turned([0.0, 1.0, 0.0], 30.0))?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Default)]
pub struct Scene {
    pub(crate) world: World,
    pub(crate) warnings: Vec<String>,
    /// What checkpoints and parts recognise the scene by. A scene that is built in code starts with none.
    #[cfg(feature = "formats")]
    pub(crate) source: Option<crate::fingerprint::SceneSource>,
    /// The cached ray caster. It shares the meshes, so it is dropped before one changes, to let that happen in place.
    pub(crate) caster: Option<RayCaster>,
}

impl Scene {
    /// Creates an empty scene with a black sky.
    pub fn new() -> Self {
        Self::default()
    }

    /// Returns and clears the warnings from loading files. A warning is a problem that had a sensible fallback, such as
    /// a missing texture. The library never prints them.
    ///
    /// ```
    /// # use tandem::*;
    /// let mut scene = Scene::parse("Scene()", "level.ron")?;
    /// assert!(scene.take_warnings()[0].contains("so it is black"));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }
}

/// # Animation
impl Scene {
    /// Evaluates all animations at this time, in seconds from the start. Time may jump, and may run backwards.
    ///
    /// ```
    /// # use tandem::*;
    /// let keys = "[(time: 0, position: (0, 0, 0)), (time: 2, position: (0, 4, 0))]";
    /// let text = format!(r#"Scene(nodes: [(name: "lift", animation: (keys: {keys}))])"#);
    /// let mut scene = Scene::parse(&text, "level.ron")?;
    /// let lift = scene.find_node("lift").unwrap();
    /// scene.set_time(scene.time() + 0.5)?;
    /// assert_eq!((scene.transform(lift)?.position(), scene.duration()), ([0.0, 1.0, 0.0], 2.0));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn set_time(&mut self, seconds: f64) -> Result<()> {
        let range = -limits::MAGNITUDE..=limits::MAGNITUDE;
        if !range.contains(&seconds) {
            return Err(check::out_of_range("a time", seconds, range));
        }
        self.caster = None;
        self.world.set_time(seconds);
        self.world.check_grid_frames().map_err(Error::file)
    }

    /// Returns the scene's current time, in seconds. It starts at 0.
    pub fn time(&self) -> f64 {
        self.world.time()
    }

    /// Returns the time at which all animations have ended, in seconds, or infinity if one never ends.
    pub fn duration(&self) -> f64 {
        self.world.duration()
    }

    /// Pauses the animations of a node and its descendants.
    ///
    /// ```
    /// # use tandem::*;
    /// let keys = "[(time: 0, rotation: (0, 0, 0)), (time: 1, rotation: (0, 90, 0))]";
    /// let text = format!(r#"Scene(nodes: [(name: "door", animation: (keys: {keys}))])"#);
    /// let mut scene = Scene::parse(&text, "level.ron")?;
    /// let door = scene.find_node("door").unwrap();
    /// scene.pause(door)?;
    /// scene.set_time(60.0)?;
    /// assert_eq!(scene.transform(door)?, Transform::IDENTITY);
    /// scene.resume(door)?;
    /// assert_eq!(scene.duration(), 61.0);
    /// scene.set_time(90.0)?;
    /// scene.restart(door)?;
    /// assert_eq!(scene.duration(), 91.0);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn pause(&mut self, node: NodeId) -> Result<()> {
        self.world.control_animation(node.0, Playback::Pause).map_err(Error::edit)
    }

    /// Resumes the animations of a node and its descendants from where they were paused.
    pub fn resume(&mut self, node: NodeId) -> Result<()> {
        self.world.control_animation(node.0, Playback::Resume).map_err(Error::edit)
    }

    /// Restarts the animations of a node and its descendants at the current time. They take back control of any
    /// transform or visibility that has been set since.
    pub fn restart(&mut self, node: NodeId) -> Result<()> {
        self.world.control_animation(node.0, Playback::Restart).map_err(Error::edit)
    }
}

impl fmt::Debug for Scene {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Scene").field("time", &self.time()).finish_non_exhaustive()
    }
}
