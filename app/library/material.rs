use super::check;
use crate::{Error, Result, Scene, TextureId};
use tandem_kernels::material::{self as kernel, Bsdf, Diffuse, Ggx, Glass, Metal, Mirror};
use tandem_kernels::texture::Map;
use tandem_world::{Handle, World};

/// A material in a [`Scene`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MaterialId(pub(crate) Handle);

/// How a surface scatters and gives off light, as in a scene file. An option that does not suit the kind of material
/// is an error when it is added.
///
/// ```
/// # use tandem::*;
/// let mut scene = Scene::new();
/// scene.add_material(Material::metal([0.14, 0.37, 1.44], [3.98, 2.39, 1.6]).roughness(0.3))?;
/// scene.add_material(Material::glass(1.33).absorption([0.2, 3.0, 3.0]))?;
/// scene.add_material(Material::diffuse([0.8, 0.1, 0.1]).emission([2.0, 0.2, 0.2]).opacity(0.5))?;
/// assert!(scene.add_material(Material::mirror([1.0; 3]).roughness(0.3)).is_err());
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Material {
    kind: Kind,
    emission: [f32; 3],
    opacity: f32,
    opacity_map: Option<TextureId>,
    texture: Option<TextureId>,
    roughness: Option<f32>,
    absorption: Option<[f32; 3]>,
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Black,
    Diffuse([f32; 3]),
    Mirror([f32; 3]),
    Metal { eta: [f32; 3], k: [f32; 3] },
    Glass { ior: f32 },
}

impl Material {
    fn of(kind: Kind) -> Self {
        Self {
            kind,
            emission: [0.0; 3],
            opacity: 1.0,
            opacity_map: None,
            texture: None,
            roughness: None,
            absorption: None,
        }
    }

    /// Matt, on both sides.
    pub fn diffuse(color: [f32; 3]) -> Self {
        Self::of(Kind::Diffuse(color))
    }

    /// A light: it emits from the front, and reflects nothing.
    pub fn emissive(radiance: [f32; 3]) -> Self {
        Self::of(Kind::Black).emission(radiance)
    }

    /// Reflects this colour at every angle.
    pub fn mirror(color: [f32; 3]) -> Self {
        Self::of(Kind::Mirror(color))
    }

    /// A conductor with the complex index of refraction `eta + i k` in each channel.
    pub fn metal(eta: [f32; 3], k: [f32; 3]) -> Self {
        Self::of(Kind::Metal { eta, k })
    }

    /// Clear glass with this index of refraction, for a closed shape. It blocks shadow rays.
    pub fn glass(ior: f32) -> Self {
        Self::of(Kind::Glass { ior })
    }

    /// Multiplies a diffuse colour.
    pub fn texture(self, texture: TextureId) -> Self {
        Self { texture: Some(texture), ..self }
    }

    /// Of metal or glass, from 0 (the default) to 1.
    pub fn roughness(self, roughness: f32) -> Self {
        Self { roughness: Some(roughness), ..self }
    }

    /// Light inside glass falls as exp(−`absorption` × distance).
    pub fn absorption(self, absorption: [f32; 3]) -> Self {
        Self { absorption: Some(absorption), ..self }
    }

    /// Makes the front glow too.
    pub fn emission(self, radiance: [f32; 3]) -> Self {
        Self { emission: radiance, ..self }
    }

    /// The share of rays that it stops, from 0 to 1 (the default). Spheres and planes stop all.
    pub fn opacity(self, opacity: f32) -> Self {
        Self { opacity, ..self }
    }

    /// Multiplies the opacity by a mask, or by a colour texture's red.
    pub fn opacity_map(self, mask: TextureId) -> Self {
        Self { opacity_map: Some(mask), ..self }
    }

    fn resolve(self, world: &World) -> Result<kernel::Material> {
        for (is_given, suits, complaint) in [
            (self.texture.is_some(), matches!(self.kind, Kind::Diffuse(_)), "only a diffuse material has a texture"),
            (self.absorption.is_some(), matches!(self.kind, Kind::Glass { .. }), "only glass has an absorption"),
            (
                self.roughness.is_some(),
                matches!(self.kind, Kind::Metal { .. } | Kind::Glass { .. }),
                "only metal and glass have a roughness",
            ),
        ] {
            if is_given && !suits {
                return Err(Error::invalid(complaint));
            }
        }
        let ggx = Ggx::with_roughness(check::number("a roughness", self.roughness.unwrap_or(0.0), 0.0..=1.0)? as f32);
        let bsdf = match self.kind {
            Kind::Black => Bsdf::Black,
            Kind::Diffuse(color) => Bsdf::Diffuse(Diffuse { color: check::color("a colour", color)? }),
            Kind::Mirror(color) => Bsdf::Mirror(Mirror { color: check::color("a colour", color)? }),
            Kind::Metal { eta, k } => {
                Bsdf::Metal(Metal { eta: check::color("`eta`", eta)?, k: check::color("`k`", k)?, ggx })
            }
            Kind::Glass { ior } => Bsdf::Glass(Glass {
                ior: check::number("an index of refraction", ior, 0.01..=100.0)? as f32,
                absorption: check::color("an absorption", self.absorption.unwrap_or_default())?,
                ggx,
            }),
        };
        let map = |texture: Option<TextureId>| {
            texture.map_or(Ok(Map::NONE), |texture| world.texture_index(texture.0).map(Map::of).map_err(Error::edit))
        };
        Ok(kernel::Material {
            opacity: check::number("an opacity", self.opacity, 0.0..=1.0)? as f32,
            opacity_map: map(self.opacity_map)?,
            color_map: map(self.texture)?,
            emission: check::color("a radiance", self.emission)?,
            ..kernel::Material::new(bsdf)
        })
    }
}

/// # Materials
impl Scene {
    /// Adds a material for nodes and meshes to use. See [`Material`].
    pub fn add_material(&mut self, material: Material) -> Result<MaterialId> {
        Ok(MaterialId(self.world.add_material(material.resolve(&self.world)?)))
    }

    /// Changes a material, wherever it is used.
    ///
    /// ```
    /// # use tandem::*;
    /// let mut scene = Scene::parse(r#"Scene(materials: {"lamp": Emissive(radiance: (1, 1, 1))})"#, "level.ron")?;
    /// let lamp = scene.find_material("lamp").unwrap();
    /// scene.set_material(lamp, Material::emissive([9.0, 0.0, 0.0]))?;
    /// scene.remove_material(lamp)?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn set_material(&mut self, material: MaterialId, new: Material) -> Result<()> {
        self.world.set_material(material.0, new.resolve(&self.world)?).map_err(Error::edit)
    }

    /// The material that had this name in the scene file's `materials`, unless it has been removed.
    pub fn find_material(&self, name: &str) -> Option<MaterialId> {
        self.world.material_named(name).map(MaterialId)
    }

    /// Removes a material that no node or mesh uses.
    pub fn remove_material(&mut self, material: MaterialId) -> Result<()> {
        self.world.remove_material(material.0).map_err(Error::edit)
    }
}
