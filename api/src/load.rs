//! Loading scenes, models and images from files.

use crate::{Error, MeshId, Result, Scene, TextureId};
use std::path::Path;
use tandem_formats::Diagnostic;
use tandem_formats::images::Role;
use tandem_world::World;

/// # Files
impl Scene {
    /// Loads a `.ron` scene, the output folder of a bake, or a model (glTF, FBX, OBJ, PLY or STL). A model gets a
    /// camera that frames it, and default lighting.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        crate::Loader::new().load(path)
    }

    /// Parses a scene from RON text, as if it had been read from `path`. Errors name that path, and other files are
    /// resolved relative to it.
    ///
    /// ```
    /// # use tandem::*;
    /// let error = Scene::parse("Scene(\n  nods: [],\n)", "level.ron").unwrap_err();
    /// assert!(error.to_string().starts_with("level.ron:2: "));
    /// ```
    pub fn parse(text: &str, path: impl AsRef<Path>) -> Result<Self> {
        crate::Loader::new().parse(text, path)
    }

    /// Runs a loader on the world, and collects its warnings.
    pub(crate) fn load_with<T>(
        &mut self,
        load: impl FnOnce(&mut World, &mut Vec<Diagnostic>) -> Result<T, Diagnostic>,
    ) -> Result<T> {
        let mut warnings = Vec::new();
        let value = load(&mut self.world, &mut warnings).map_err(Error::file)?;
        self.warnings.extend(warnings.iter().map(Diagnostic::to_string));
        Ok(value)
    }

    /// Loads a colour texture from a PNG, JPEG, WebP, TIFF, TGA, BMP, GIF, DDS, KTX2, HDR or EXR file. 8-bit and 16-bit
    /// images are decoded from sRGB.
    ///
    /// ```
    /// # use tandem::*;
    /// # std::env::set_current_dir("..").unwrap();
    /// # let mut scene = Scene::new();
    /// let poster = scene.load_texture("docs/gallery/sun.jpg")?;
    /// scene.remove_texture(poster)?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn load_texture(&mut self, path: impl AsRef<Path>) -> Result<TextureId> {
        tandem_formats::load_texture(&mut self.world, path.as_ref(), Role::Color).map(TextureId).map_err(Error::file)
    }

    /// Like [`load_texture`](Self::load_texture), but without sRGB decoding: for normals, roughness and other
    /// non-colour data.
    pub fn load_data_texture(&mut self, path: impl AsRef<Path>) -> Result<TextureId> {
        tandem_formats::load_texture(&mut self.world, path.as_ref(), Role::Data).map(TextureId).map_err(Error::file)
    }

    /// Loads a photometric profile from an IES file, for [`Light::ies`](crate::Light::ies).
    pub fn load_ies(&mut self, path: impl AsRef<Path>) -> Result<TextureId> {
        tandem_formats::load_ies(&mut self.world, path.as_ref()).map(TextureId).map_err(Error::file)
    }

    /// Loads a model as one mesh, along with the materials and textures that it refers to. Those are
    /// freed when the mesh is removed.
    ///
    /// ```
    /// # use tandem::*;
    /// # std::env::set_current_dir("..").unwrap();
    /// let mut scene = Scene::new();
    /// let trellis = scene.load_mesh("scenes/data/trellis.obj")?;
    /// let node = scene.add_node(Node::mesh(trellis))?;
    /// assert_eq!(scene.mesh_of(node)?, Some(trellis));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn load_mesh(&mut self, path: impl AsRef<Path>) -> Result<MeshId> {
        self.load_with(|world, warnings| tandem_formats::load_mesh(world, path.as_ref(), warnings)).map(MeshId)
    }
}
