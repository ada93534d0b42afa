use super::check;
use crate::{Error, NodeId, RayCaster, Result};
use std::fmt;
use std::path::Path;
use tandem_world::{Diagnostic, Playback, World, limits, resolve_scene_path};

/// All that there is to draw. It may be edited at any time, also while a [`Renderer`](crate::Renderer) is drawing
/// it: a frame shows the scene as it was when the frame was started. Setting what is there already is no change, so a
/// still picture goes on converging; only `set_mesh` and `set_texture` do not look.
///
/// ```
/// # use tandem::*;
/// let mut scene = Scene::load("scenes/knots.ron")?;
/// let knots = scene.find_node("knots").unwrap();
/// scene.set_transform(knots, Transform::IDENTITY.turned([0.0, 1.0, 0.0], 30.0))?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Default)]
pub struct Scene {
    pub(crate) world: World,
    warnings: Vec<String>,
    /// The last that was asked for. It is dropped before a mesh changes, which it would keep from doing so in place.
    pub(crate) caster: Option<RayCaster>,
}

impl Scene {
    /// With nothing in it, under a black sky.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a `.ron` scene, the folder of a bake, or a model (glTF, FBX, OBJ, PLY or STL), which it frames and lights.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_loader(|warnings| World::load(&resolve_scene_path(path.as_ref().into()), warnings))
    }

    /// Reads a scene from text, as if that were in the file `path`: errors name it, and other files are found from it.
    ///
    /// ```
    /// # use tandem::*;
    /// let error = Scene::parse("Scene(\n  nods: [],\n)", "level.ron").unwrap_err();
    /// assert!(error.to_string().starts_with("level.ron:2: "));
    /// ```
    pub fn parse(text: &str, path: impl AsRef<Path>) -> Result<Self> {
        Self::from_loader(|warnings| World::parse(path.as_ref(), text.trim_start_matches('\u{feff}'), warnings))
    }

    fn from_loader(load: impl FnOnce(&mut Vec<Diagnostic>) -> Result<World, Diagnostic>) -> Result<Self> {
        let mut scene = Self::new();
        scene.world = scene.load_with(|_, warnings| load(warnings))?;
        Ok(scene)
    }

    pub(crate) fn load_with<T>(
        &mut self,
        load: impl FnOnce(&mut World, &mut Vec<Diagnostic>) -> Result<T, Diagnostic>,
    ) -> Result<T> {
        let mut warnings = Vec::new();
        let value = load(&mut self.world, &mut warnings).map_err(Error::file)?;
        self.warnings.extend(warnings.iter().map(Diagnostic::to_string));
        Ok(value)
    }

    /// The faults in its files that had a sensible default, such as a missing texture, since this was last called. The
    /// library prints nothing.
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
    /// Poses all that is animated as it is this many seconds from the start. Time may jump, and run backwards.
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
        Ok(())
    }

    /// The last that was set, and at first 0.
    pub fn time(&self) -> f64 {
        self.world.time()
    }

    /// The time after which nothing changes by itself; infinite if something never stops.
    pub fn duration(&self) -> f64 {
        self.world.duration()
    }

    /// Holds the animations of a node, and of all below it, where they are.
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

    /// Lets them go on from where they were paused.
    pub fn resume(&mut self, node: NodeId) -> Result<()> {
        self.world.control_animation(node.0, Playback::Resume).map_err(Error::edit)
    }

    /// Plays them from their beginning, at the present time, also where a transform or visibility has been set since.
    pub fn restart(&mut self, node: NodeId) -> Result<()> {
        self.world.control_animation(node.0, Playback::Restart).map_err(Error::edit)
    }
}

impl fmt::Debug for Scene {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Scene").field("time", &self.time()).finish_non_exhaustive()
    }
}
