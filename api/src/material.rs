//! Materials.

use crate::check;
use crate::map::MapSource;
use crate::{Error, Map, Result, Scene};
use tandem_kernels::material::{self as kernel, Bsdf, Diffuse, Ggx, Input, Medium, Mirror};
use tandem_kernels::math::splat;
use tandem_world::materials::NamedMetal;
use tandem_world::{Handle, World};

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
    kind: Kind,
    emission: [f32; 3],
    opacity: f32,
    opacity_map: Option<Map>,
    maps: [Option<Map>; Input::COUNT],
    /// The normal map's strength, and the bump map's height.
    normal_strength: f32,
    bump_height: f32,
    roughness: Option<f32>,
    metallic: Option<f32>,
    transmission: Option<f32>,
    ior: Option<f32>,
    absorption: Option<[f32; 3]>,
    priority: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Black,
    Diffuse([f32; 3]),
    ShadowCatcher([f32; 3]),
    Mirror([f32; 3]),
    Metal { eta: [f32; 3], k: [f32; 3] },
    Glass,
    ThinGlass([f32; 3]),
    Principled([f32; 3]),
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
    fn from_kind(kind: Kind) -> Self {
        Self {
            kind,
            emission: [0.0; 3],
            opacity: 1.0,
            opacity_map: None,
            maps: Default::default(),
            normal_strength: 0.0,
            bump_height: 0.0,
            roughness: None,
            metallic: None,
            transmission: None,
            ior: None,
            absorption: None,
            priority: None,
        }
    }

    fn with_map(mut self, input: Input, map: impl Into<Map>) -> Self {
        self.maps[input as usize] = Some(map.into());
        self
    }

    /// Creates a two-sided Lambertian material.
    pub fn diffuse(color: [f32; 3]) -> Self {
        Self::from_kind(Kind::Diffuse(color))
    }

    /// Creates an area light material, which emits from its front side and reflects nothing.
    pub fn emissive(radiance: [f32; 3]) -> Self {
        Self::from_kind(Kind::Black).emission(radiance)
    }

    /// Creates a perfect mirror, which reflects this colour at every angle.
    pub fn mirror(color: [f32; 3]) -> Self {
        Self::from_kind(Kind::Mirror(color))
    }

    /// Creates a conductor with the complex index of refraction `eta + i k` in each channel.
    pub fn metal(eta: [f32; 3], k: [f32; 3]) -> Self {
        Self::from_kind(Kind::Metal { eta, k })
    }

    /// Creates a conductor with a real metal's measured index of refraction.
    pub fn named_metal(metal: Metal) -> Self {
        use NamedMetal::*;
        let [eta, k] = [Aluminium, Brass, Chromium, Copper, Gold, Iron, Nickel, Platinum, Silver, Titanium]
            [metal as usize]
            .complex_ior();
        Self::metal(eta.into(), k.into())
    }

    /// Creates clear glass with this index of refraction, for a closed shape. It blocks shadow rays, so lights of no
    /// size do not shine through it.
    pub fn glass(ior: f32) -> Self {
        Self::from_kind(Kind::Glass).ior(ior)
    }

    /// Creates a thin sheet of glass that is modelled as a single face, such as a window. It transmits this colour
    /// without refraction, and lets shadow rays through.
    pub fn thin_glass(color: [f32; 3]) -> Self {
        Self::from_kind(Kind::ThinGlass(color))
    }

    /// Creates a metallic-roughness material: a specular layer over a diffuse base of this colour, which can be blended
    /// with [metal](Self::metallic) and with [glass](Self::transmission).
    pub fn principled(color: [f32; 3]) -> Self {
        Self::from_kind(Kind::Principled(color))
    }

    /// Creates a shadow catcher. It is diffuse, except that in a [transparent](crate::Frame::transparent) frame the
    /// camera sees only the shadows on it.
    pub fn shadow_catcher(color: [f32; 3]) -> Self {
        Self::from_kind(Kind::ShadowCatcher(color))
    }

    /// Sets a texture that multiplies the colour of a diffuse, principled or thin glass material.
    pub fn texture(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::Color, map)
    }

    /// Sets the roughness of a metal, glass or principled material, from 0 to 1. The default is 0 for metal and glass,
    /// 0.5 for a principled material, and 1 if there is a roughness map.
    pub fn roughness(self, roughness: f32) -> Self {
        Self { roughness: Some(roughness), ..self }
    }

    /// Sets a texture that multiplies the roughness.
    pub fn roughness_map(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::Roughness, map)
    }

    /// Sets the fraction of a principled material that is metal, from 0 to 1. The default is 0, or 1 if there is a
    /// metallic map.
    pub fn metallic(self, fraction: f32) -> Self {
        Self { metallic: Some(fraction), ..self }
    }

    /// Sets a texture that multiplies [`metallic`](Self::metallic).
    pub fn metallic_map(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::Metallic, map)
    }

    /// Sets the fraction of a principled material's non-metallic part that is glass, from 0 to 1. The default is 0, or
    /// 1 if there is a transmission map.
    pub fn transmission(self, fraction: f32) -> Self {
        Self { transmission: Some(fraction), ..self }
    }

    /// Sets a texture that multiplies [`transmission`](Self::transmission).
    pub fn transmission_map(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::Transmission, map)
    }

    /// Sets the index of refraction of glass, thin glass, or a principled material's specular layer. The default is
    /// 1.5.
    pub fn ior(self, ior: f32) -> Self {
        Self { ior: Some(ior), ..self }
    }

    /// Sets a texture that multiplies the reflectance of a principled material's specular layer.
    pub fn specular_map(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::Specular, map)
    }

    /// Sets the absorption coefficient inside glass or a principled material. Light is attenuated by `exp(-absorption *
    /// distance)`.
    pub fn absorption(self, absorption: [f32; 3]) -> Self {
        Self { absorption: Some(absorption), ..self }
    }

    /// Sets the priority for nested dielectrics, from 0 (the default) to 1,000. Where two volumes overlap, the one with
    /// the higher priority fills the overlap. Glass with priority 0 always borders on air.
    pub fn priority(self, priority: u32) -> Self {
        Self { priority: Some(priority), ..self }
    }

    /// Sets the radiance that the front side emits, in addition to what it scatters.
    pub fn emission(self, radiance: [f32; 3]) -> Self {
        Self { emission: radiance, ..self }
    }

    /// Sets a texture that multiplies the emission.
    pub fn emission_map(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::Emission, map)
    }

    /// Sets a tangent-space normal map, with green pointing up (the OpenGL convention). `strength` scales its slopes.
    /// It must be an image, not a pattern.
    pub fn normal_map(self, map: impl Into<Map>, strength: f32) -> Self {
        Self { normal_strength: strength, ..self }.with_map(Input::Normal, map)
    }

    /// Sets a bump map. `height` is the height of white, as a fraction of the map's width.
    pub fn bump_map(self, map: impl Into<Map>, height: f32) -> Self {
        Self { bump_height: height, ..self }.with_map(Input::Bump, map)
    }

    /// Sets the fraction of rays that the surface stops, from 0 to 1 (the default). It applies only to meshes: analytic
    /// shapes are always opaque.
    pub fn opacity(self, opacity: f32) -> Self {
        Self { opacity, ..self }
    }

    /// Sets an alpha cutout that multiplies the opacity: a [mask](crate::Texture::mask), or the red channel of another
    /// image. It must be mapped by UVs.
    pub fn opacity_map(self, mask: impl Into<Map>) -> Self {
        Self { opacity_map: Some(mask.into()), ..self }
    }

    /// Rejects options that do not apply to this kind of material.
    fn check_options(&self) -> Result<()> {
        let has_map = |input: Input| self.maps[input as usize].is_some();
        let is_principled = matches!(self.kind, Kind::Principled(_));
        let is_thin_glass = matches!(self.kind, Kind::ThinGlass(_));
        let has_medium = is_principled || matches!(self.kind, Kind::Glass);
        let has_principled_inputs = self.metallic.or(self.transmission).is_some()
            || [Input::Metallic, Input::Transmission, Input::Specular].into_iter().any(has_map);
        let has_surface_inputs = self.opacity != 1.0
            || self.opacity_map.is_some()
            || self.emission != [0.0; 3]
            || has_map(Input::Normal)
            || has_map(Input::Bump);
        let rules = [
            (
                has_map(Input::Color),
                is_principled || is_thin_glass || matches!(self.kind, Kind::Diffuse(_)),
                "only a diffuse or principled material and thin glass have a texture",
            ),
            (
                self.absorption.is_some() || self.priority.is_some(),
                has_medium,
                "only glass and a principled material have an absorption or a priority",
            ),
            (
                self.ior.is_some(),
                has_medium || is_thin_glass,
                "only glass and a principled material have an index of refraction",
            ),
            (
                self.roughness.is_some() || has_map(Input::Roughness),
                has_medium || matches!(self.kind, Kind::Metal { .. }),
                "only metal, glass and a principled material have a roughness",
            ),
            (
                has_principled_inputs,
                is_principled,
                "only a principled material has metallic, specular and transmission inputs",
            ),
            (has_surface_inputs, !is_thin_glass, "thin glass has no opacity, emission or relief"),
        ];
        for (is_set, is_allowed, message) in rules {
            if is_set && !is_allowed {
                return Err(Error::invalid(message));
            }
        }
        Ok(())
    }

    /// Validates the material, applies the defaults, and converts it to the kernels' format.
    fn resolve(self, world: &World) -> Result<kernel::Material> {
        self.check_options()?;
        let fraction = |name: &str, explicit: Option<f32>, input: Input, default: f32| {
            let value = explicit.unwrap_or(if self.maps[input as usize].is_some() { 1.0 } else { default });
            check::number(name, value, 0.0..=1.0).map(|_| value)
        };
        let roughness = |default| fraction("a roughness", self.roughness, Input::Roughness, default);
        let check_color = |color| check::color("a colour", color);
        let medium = Medium {
            ior: check::number("an index of refraction", self.ior.unwrap_or(1.5), 0.01..=100.0)? as f32,
            absorption: check::color("an absorption", self.absorption.unwrap_or_default())?,
            priority: check::count("a priority", self.priority.unwrap_or(0), 0..=1000)?,
        };
        let diffuse = |color| Ok(kernel::Material::new(Bsdf::Diffuse(Diffuse { color: check_color(color)? })));
        let mut material = match self.kind {
            Kind::Black => kernel::Material::new(Bsdf::Black),
            Kind::Diffuse(color) => diffuse(color)?,
            Kind::ShadowCatcher(color) => {
                kernel::Material { flags: kernel::Material::SHADOW_CATCHER, ..diffuse(color)? }
            }
            Kind::Mirror(color) => kernel::Material::new(Bsdf::Mirror(Mirror { color: check_color(color)? })),
            Kind::Metal { eta, k } => kernel::Material::new(Bsdf::Metal(kernel::Metal {
                eta: check::color("`eta`", eta)?,
                k: check::color("`k`", k)?,
                ggx: Ggx::with_roughness(roughness(0.0)?),
            })),
            Kind::Glass => kernel::Material::glass(medium, roughness(0.0)?, splat(1.0)),
            Kind::ThinGlass(color) => kernel::Material::thin_glass(medium.ior, check_color(color)?),
            Kind::Principled(color) => {
                let metallic = fraction("a metallic share", self.metallic, Input::Metallic, 0.0)?;
                let transmission = fraction("a transmission", self.transmission, Input::Transmission, 0.0)?;
                kernel::Material {
                    transmission,
                    ..kernel::Material::principled(check_color(color)?, metallic, roughness(0.5)?, medium)
                }
            }
        };
        for (input, map) in self.maps.into_iter().enumerate().filter_map(|(input, map)| Some((input, map?))) {
            let map_source =
                if input == Input::Normal as usize { MapSource::ImageOnly } else { MapSource::ImageOrPattern };
            material.maps[input] = map.resolve(world, map_source)?;
        }
        if let Some(mask) = self.opacity_map {
            material.opacity_map = mask.resolve(world, MapSource::ImageOnly)?;
        }
        if (material.opacity_map.is_triplanar, material.opacity_map.channel) != (0, 0) {
            return Err(Error::invalid("an opacity map is laid by UVs, and read from its first channel"));
        }
        check::numbers("a relief", &[self.normal_strength, self.bump_height], check::ANY)?;
        material.opacity *= check::number("an opacity", self.opacity, 0.0..=1.0)? as f32;
        Ok(kernel::Material {
            emission: check::color("a radiance", self.emission)?,
            normal_strength: self.normal_strength,
            bump_height: self.bump_height,
            ..material
        })
    }
}

/// # Materials
impl Scene {
    /// Adds a material for use by nodes, meshes and particles. See [`Material`].
    pub fn add_material(&mut self, material: Material) -> Result<MaterialId> {
        Ok(MaterialId(self.world.add_material(material.resolve(&self.world)?)))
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
        self.world.set_material(material.0, new.resolve(&self.world)?).map_err(Error::edit)
    }

    /// Returns the material with this name in the scene file's `materials`, unless it has been removed.
    pub fn find_material(&self, name: &str) -> Option<MaterialId> {
        self.world.material_named(name).map(MaterialId)
    }

    /// Removes a material. Fails with [`ErrorKind::InUse`](crate::ErrorKind::InUse) if a node or a mesh still uses it.
    pub fn remove_material(&mut self, material: MaterialId) -> Result<()> {
        self.world.remove_material(material.0).map_err(Error::edit)
    }
}
