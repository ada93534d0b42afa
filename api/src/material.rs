//! Materials.

use crate::light::check_light_group;
use crate::{Error, Map, Result, Scene};
use tandem_world::Handle;
use tandem_world::description::{Input, MaterialDesc, MaterialKind, NamedMetal, Value};

/// A handle to a material in a [`Scene`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MaterialId(pub(crate) Handle);

/// How a surface scatters and emits light. The kinds of material are the same as in a scene file.
///
/// An option that does not apply to the kind of material makes [`Scene::add_material`] fail.
///
/// ```
/// # use tandem::*;
/// let mut scene = Scene::new();
/// scene.add_material(Material::metal([0.14, 0.37, 1.44], [3.98, 2.39, 1.6]).roughness(0.3))?;
/// scene.add_material(Material::glass(1.33).absorption([0.2, 3.0, 3.0]))?;
/// scene.add_material(Material::diffuse([0.8, 0.1, 0.1]).emission([2.0, 0.2, 0.2]).opacity(0.5))?;
/// let grain = scene.add_texture(Texture::wood([[0.5, 0.3, 0.1], [0.2, 0.1, 0.0]]))?;
/// scene.add_material(Material::principled([1.0; 3]).texture(Map::new(grain).scale([4.0; 2])).roughness(0.2))?;
/// scene.add_material(Material::named_metal(Metal::Copper).bump_map(grain, 0.002))?;
/// assert!(scene.add_material(Material::mirror([1.0; 3]).roughness(0.3)).is_err());
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Material {
    desc: MaterialDesc<Handle>,
    light_group: Option<String>,
}

/// A metal with measured optical constants, for [`Material::named_metal`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Metal {
    Aluminium,
    Brass,
    Chromium,
    Copper,
    Gold,
    Iron,
    Nickel,
    Platinum,
    Silver,
    Titanium,
}

impl Material {
    pub(crate) fn of(kind: MaterialKind) -> Self {
        Self { desc: MaterialDesc::new(kind), light_group: None }
    }

    fn into_desc(mut self) -> Result<MaterialDesc<Handle>> {
        self.desc.light_group = check_light_group(self.light_group.as_deref())?;
        Ok(self.desc)
    }

    pub(crate) fn with(self, input: Input, value: impl Into<Value>) -> Self {
        Self { desc: self.desc.with(input, value), ..self }
    }

    pub(crate) fn with_map(self, input: Input, map: impl Into<Map>) -> Self {
        Self { desc: self.desc.with_texture(input, Some(map.into().0)), ..self }
    }

    /// Creates a two-sided Lambertian material.
    pub fn diffuse(color: [f32; 3]) -> Self {
        Self::of(MaterialKind::Diffuse).with(Input::Color, color)
    }

    /// Creates an area light material, which emits from its front side and reflects nothing.
    pub fn emissive(radiance: [f32; 3]) -> Self {
        Self::of(MaterialKind::Emissive).emission(radiance)
    }

    /// Creates a perfect mirror, which reflects this colour at every angle.
    pub fn mirror(color: [f32; 3]) -> Self {
        Self::of(MaterialKind::Mirror).with(Input::Color, color)
    }

    /// Creates a conductor with the complex index of refraction `eta + i k` in each channel.
    pub fn metal(eta: [f32; 3], k: [f32; 3]) -> Self {
        Self::of(MaterialKind::Metal).with(Input::Eta, eta).with(Input::K, k)
    }

    /// Creates a conductor with a real metal's measured index of refraction.
    pub fn named_metal(metal: Metal) -> Self {
        let metal = match metal {
            Metal::Aluminium => NamedMetal::Aluminium,
            Metal::Brass => NamedMetal::Brass,
            Metal::Chromium => NamedMetal::Chromium,
            Metal::Copper => NamedMetal::Copper,
            Metal::Gold => NamedMetal::Gold,
            Metal::Iron => NamedMetal::Iron,
            Metal::Nickel => NamedMetal::Nickel,
            Metal::Platinum => NamedMetal::Platinum,
            Metal::Silver => NamedMetal::Silver,
            Metal::Titanium => NamedMetal::Titanium,
        };
        let [eta, k] = metal.complex_ior();
        Self::metal(eta.into(), k.into())
    }

    /// Creates clear glass with this index of refraction, for a closed shape. It blocks shadow rays, so lights of no
    /// size do not shine through it.
    pub fn glass(ior: f32) -> Self {
        Self::of(MaterialKind::Glass).ior(ior)
    }

    /// Creates a thin sheet of glass that is modelled as a single face, such as a window. It transmits this colour
    /// without refraction, and lets shadow rays through.
    pub fn thin_glass(color: [f32; 3]) -> Self {
        Self::of(MaterialKind::ThinGlass).with(Input::Color, color)
    }

    /// Creates a metallic-roughness material: a specular layer over a diffuse base of this colour, which can be blended
    /// with [metal](Self::metallic) and with [glass](Self::transmission).
    pub fn principled(color: [f32; 3]) -> Self {
        Self::of(MaterialKind::Principled).with(Input::Color, color)
    }

    /// Creates a shadow catcher. It is diffuse, except that in a [transparent](crate::Frame::transparent) frame the
    /// camera sees only the shadows on it.
    pub fn shadow_catcher(color: [f32; 3]) -> Self {
        Self::of(MaterialKind::ShadowCatcher).with(Input::Color, color)
    }

    /// Sets a texture that multiplies the colour of a diffuse, principled or thin glass material.
    pub fn texture(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::Color, map)
    }

    /// Sets the roughness of a metal, glass or principled material, from 0 to 1. The default is 0 for metal and glass,
    /// 0.5 for a principled material, and 1 if there is a roughness map.
    pub fn roughness(self, roughness: f32) -> Self {
        self.with(Input::Roughness, roughness)
    }

    /// Sets a texture that multiplies the roughness.
    pub fn roughness_map(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::Roughness, map)
    }

    /// Sets the fraction of a principled material that is metal, from 0 to 1. The default is 0, or 1 if there is a
    /// metallic map.
    pub fn metallic(self, fraction: f32) -> Self {
        self.with(Input::Metallic, fraction)
    }

    /// Sets a texture that multiplies [`metallic`](Self::metallic).
    pub fn metallic_map(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::Metallic, map)
    }

    /// Sets the fraction of a principled material's non-metallic part that is glass, from 0 to 1. The default is 0, or
    /// 1 if there is a transmission map.
    pub fn transmission(self, fraction: f32) -> Self {
        self.with(Input::Transmission, fraction)
    }

    /// Sets a texture that multiplies [`transmission`](Self::transmission).
    pub fn transmission_map(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::Transmission, map)
    }

    /// Sets the index of refraction of glass, thin glass, or a principled material's specular layer. The default is
    /// 1.5.
    pub fn ior(self, ior: f32) -> Self {
        self.with(Input::Ior, ior)
    }

    /// Sets a texture that takes the [`ior`](Self::ior) of glass or a principled material from 1, at black, to its value,
    /// at white.
    pub fn ior_map(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::Ior, map)
    }

    /// Sets the absorption coefficient of a volume, or inside glass or a principled material. Light is attenuated by `exp(-absorption *
    /// distance)`.
    pub fn absorption(self, absorption: [f32; 3]) -> Self {
        self.with(Input::Absorption, absorption)
    }

    /// Sets the priority for nested dielectrics, from 0 (the default) to 1,000. Where two volumes overlap, the one with
    /// the higher priority fills the overlap. Glass with priority 0 always borders on air.
    pub fn priority(self, priority: u32) -> Self {
        self.with(Input::Priority, priority)
    }

    /// Sets the radiance that the front side emits, in addition to what it scatters.
    pub fn emission(self, radiance: [f32; 3]) -> Self {
        self.with(Input::Emission, radiance)
    }

    /// Sets a texture that multiplies the emission, which then defaults to 1.
    pub fn emission_map(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::Emission, map)
    }

    /// Puts the emission in a group, for [`Layer::LightGroups`](crate::Layer::LightGroups).
    pub fn light_group(self, name: &str) -> Self {
        Self { light_group: Some(name.into()), ..self }
    }

    /// Sets a tangent-space normal map, with green pointing up (the OpenGL convention). `strength` scales its slopes.
    /// It must be an image, not a pattern.
    pub fn normal_map(self, map: impl Into<Map>, strength: f32) -> Self {
        self.with(Input::Normal, strength).with_map(Input::Normal, map)
    }

    /// Sets a bump map. `height` is the height of white, as a fraction of the map's width.
    pub fn bump_map(self, map: impl Into<Map>, height: f32) -> Self {
        self.with(Input::Bump, height).with_map(Input::Bump, map)
    }

    /// Sets the fraction of rays that the surface stops, from 0 to 1 (the default). It applies only to meshes: analytic
    /// shapes are always opaque.
    pub fn opacity(self, opacity: f32) -> Self {
        self.with(Input::Opacity, opacity)
    }

    /// Sets an alpha cutout that multiplies the opacity: a [mask](crate::Texture::mask), or the red channel of another
    /// image. It must be mapped by UVs.
    pub fn opacity_map(self, mask: impl Into<Map>) -> Self {
        self.with_map(Input::Opacity, mask)
    }
}

/// # Materials
impl Scene {
    /// Adds a material for use by nodes, meshes and particles. See [`Material`].
    pub fn add_material(&mut self, material: Material) -> Result<MaterialId> {
        self.world.add_material(&material.into_desc()?).map(MaterialId).map_err(Error::edit)
    }

    /// Replaces a material, everywhere that it is used.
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
        self.world.set_material(material.0, &new.into_desc()?).map_err(Error::edit)
    }

    /// Returns the material with this name in the scene file's `materials`, unless it has been removed.
    pub fn find_material(&self, name: &str) -> Option<MaterialId> {
        self.world.material_named(name).map(MaterialId)
    }

    /// Names a material, for [`find_material`](Self::find_material) and
    /// [`Layer::CryptoMaterial`](crate::Layer::CryptoMaterial).
    pub fn set_material_name(&mut self, material: MaterialId, name: &str) -> Result<()> {
        self.world.set_material_name(material.0, name).map_err(Error::edit)
    }

    /// Removes a material. Fails with [`ErrorKind::InUse`](crate::ErrorKind::InUse) if a node or a mesh still uses it.
    pub fn remove_material(&mut self, material: MaterialId) -> Result<()> {
        self.world.remove_material(material.0).map_err(Error::edit)
    }
}
