//! Loads scenes with limits and options that override their own.

use crate::check;
use crate::error::{Error, Result};
use crate::fingerprint::SceneSource;
use crate::scene::Scene;
use std::path::Path;
use std::sync::Arc;
use tandem_formats::edits::{Assignment, Overrides, Studio, TURNTABLE_SECONDS, load_with_overrides};
use tandem_formats::{AssetCache, LoadOptions, resolve_scene_path};
use tandem_world::settings;

/// Options for loading a scene. [`Scene::load`] and [`Scene::parse`] use the defaults.
///
/// ```
/// # use tandem::*;
/// # std::env::set_current_dir("..").unwrap();
/// let scene = Loader::new().relief(false).texture_memory(256).load("scenes/dusk.ron")?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Loader {
    normal_maps: Option<bool>,
    variant: Option<String>,
    texture_memory: Option<u32>,
    memory: Option<u32>,
    is_strict: bool,
    pub(crate) memory_in_use: u64,
    pub(crate) is_for_bake: bool,
    pub(crate) overrides: Overrides,
    /// Keeps the files of one load for the next.
    pub(crate) shared_cache: Option<Arc<AssetCache>>,
}

impl Loader {
    /// Creates a loader that overrides nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets whether normal and bump maps are read. The default is the scene file's, or else `true`.
    pub fn relief(self, is_on: bool) -> Self {
        Self { normal_maps: Some(is_on), ..self }
    }

    /// Selects a variant of the materials (`KHR_materials_variants`), in every glTF model that has one of this name. It
    /// is an error if none has.
    pub fn variant(self, name: impl Into<String>) -> Self {
        Self { variant: Some(name.into()), ..self }
    }

    /// Scales the largest textures down until all fit in this many MiB. The default is the scene file's, or else 4,096.
    pub fn texture_memory(self, mebibytes: u32) -> Self {
        Self { texture_memory: Some(mebibytes), ..self }
    }

    /// Refuses a scene, or later a render of it, that needs more than this many MiB. The default is what the system
    /// lets this process have.
    pub fn memory(self, mebibytes: u32) -> Self {
        Self { memory: Some(mebibytes), ..self }
    }

    /// Sets whether a warning, such as one for a missing texture, is an error. The default is `false`.
    pub fn strict(self, is_strict: bool) -> Self {
        Self { is_strict, ..self }
    }

    /// Sets any field of the scene, as `tandem --set` does. A model counts as the scene that `tandem import` writes for it.
    ///
    /// ```
    /// # use tandem::*;
    /// # std::env::set_current_dir("..").unwrap();
    /// let scene = Loader::new().set("render.size", "(640, 480)").load("scenes/dusk.ron")?;
    /// assert_eq!(scene.image_size(), [640, 480]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn set(mut self, path: &str, value: &str) -> Self {
        self.overrides.assignments.push(Assignment::new(path, value));
        self
    }

    /// Puts the scene in a studio, which takes the place of its sky and its suns.
    pub fn studio(mut self, studio: Studio) -> Self {
        self.overrides.studio = Some(studio);
        self
    }

    /// Makes everything but the ground turn once in this many seconds. The camera moves back if the subject would leave a
    /// picture of the scene's [`image_size`](Scene::image_size).
    pub fn turntable(mut self, seconds: f64) -> Self {
        self.overrides.turntable = Some(seconds);
        self
    }

    /// Like [`Scene::load`], with these options.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Scene> {
        let path = resolve_scene_path(path.as_ref().into());
        let options = self.checked_options()?;
        if !self.overrides.is_empty() {
            return self.load_with_overrides(&path, None, &options);
        }
        let mut scene = Scene::new();
        scene.world = scene.load_with(|_, warnings| tandem_formats::load(&path, &options, warnings))?;
        scene.source = Some(SceneSource { path: Some(path), ..source_files(&options) });
        Ok(scene)
    }

    /// Like [`Scene::parse`], with these options.
    pub fn parse(&self, text: &str, path: impl AsRef<Path>) -> Result<Scene> {
        let text = text.trim_start_matches('\u{feff}');
        let options = self.checked_options()?;
        if !self.overrides.is_empty() {
            return self.load_with_overrides(path.as_ref(), Some(text), &options);
        }
        let mut scene = Scene::new();
        scene.world = scene.load_with(|_, warnings| tandem_formats::parse(path.as_ref(), text, &options, warnings))?;
        scene.source = Some(SceneSource { identity: text.into(), ..source_files(&options) });
        Ok(scene)
    }

    fn load_with_overrides(&self, path: &Path, text: Option<&str>, options: &LoadOptions) -> Result<Scene> {
        let mut scene = Scene::new();
        let (world, edited_text) =
            scene.load_with(|_, warnings| load_with_overrides(path, text, &self.overrides, options, warnings))?;
        scene.world = world;
        scene.source = Some(SceneSource { identity: edited_text, ..source_files(options) });
        Ok(scene)
    }

    fn checked_options(&self) -> Result<LoadOptions> {
        if self.overrides.turntable.is_some_and(|seconds| !TURNTABLE_SECONDS.contains(&seconds)) {
            let (min, max) = TURNTABLE_SECONDS.into_inner();
            return Err(Error::invalid(format!("a turntable takes from {min} to {max} seconds")));
        }
        if let Some(mebibytes) = self.texture_memory {
            check::count("the texture memory", mebibytes, settings::TEXTURE_MEMORY)?;
        }
        Ok(self.options())
    }

    pub(crate) fn options(&self) -> LoadOptions {
        let new_cache =
            || Arc::new(if self.overrides.is_empty() { AssetCache::default() } else { AssetCache::retaining() });
        LoadOptions {
            normal_maps: self.normal_maps,
            variant: self.variant.clone(),
            texture_memory: self.texture_memory,
            memory_limit: self.memory.map(|mebibytes| u64::from(mebibytes) << 20),
            memory_in_use: self.memory_in_use,
            is_for_bake: self.is_for_bake,
            is_strict: self.is_strict,
            cache: self.shared_cache.clone().unwrap_or_else(new_cache),
        }
    }
}

fn source_files(options: &LoadOptions) -> SceneSource {
    SceneSource { files: options.cache.files().into_keys().collect(), ..SceneSource::default() }
}

/// # What a scene file provides
impl Scene {
    /// Returns the image size that the scene file asks for, or else 1280×720.
    pub fn image_size(&self) -> [u32; 2] {
        self.world.settings.size()
    }

    /// Makes one of the scene file's bookmarks, or one of its models' cameras, the scene's camera.
    ///
    /// ```
    /// # use tandem::*;
    /// let text = r#"Scene(bookmarks: {"top": (position: (0, 9, 1), look_at: (0, 0, 0))})"#;
    /// let mut scene = Scene::parse(text, "level.ron")?;
    /// scene.use_camera("top")?;
    /// assert_eq!(scene.camera(scene.image_size())?.position(), [0.0, 9.0, 1.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn use_camera(&mut self, name: &str) -> Result<()> {
        check_camera(&self.world, name)?;
        self.world.use_bookmark(name);
        if let Some(source) = &mut self.source {
            source.camera = Some(name.into());
        }
        Ok(())
    }

    /// Names this state of the scene, for [checkpoints](crate::Still::checkpoint) and [parts](crate::Still::part).
    ///
    /// They recognise a scene by the contents of the files that it was loaded from, and by this name. They cannot see
    /// edits made in code. So a scene that is built in code needs a name, and one that is edited needs a name that
    /// changes whenever the edits do. A parsed scene starts with its own text as its name.
    pub fn set_identity(&mut self, name: &str) {
        self.source.get_or_insert_default().identity = name.into();
    }
}

pub(crate) fn check_camera(world: &tandem_world::World, name: &str) -> Result<()> {
    if world.bookmark(name).is_some() {
        return Ok(());
    }
    let names = Vec::from_iter(world.bookmarks().map(|(name, _)| format!("`{name}`"))).join(", ");
    let names = if names.is_empty() { "none" } else { &names };
    Err(Error::invalid(format!("the scene has no camera or bookmark `{name}`; it has {names}")))
}
