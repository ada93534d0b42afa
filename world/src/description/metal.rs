//! Measured optical constants of metals.

use crate::math::{Rgb, vec3};
use serde::Deserialize;

#[derive(Clone, Copy, Debug, Deserialize)]
pub enum NamedMetal {
    #[serde(alias = "Aluminum")]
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

impl NamedMetal {
    pub const ALL: [Self; 10] = {
        use NamedMetal::*;
        [Aluminium, Brass, Chromium, Copper, Gold, Iron, Nickel, Platinum, Silver, Titanium]
    };

    /// The complex index of refraction `[eta, k]`, at the wavelengths of red, green and blue.
    pub fn complex_ior(self) -> [Rgb; 2] {
        match self {
            Self::Aluminium => [vec3(1.657, 0.880, 0.521), vec3(9.224, 6.270, 4.837)],
            Self::Brass => [vec3(0.444, 0.527, 1.094), vec3(3.695, 2.765, 1.829)],
            Self::Chromium => [vec3(3.107, 3.181, 2.323), vec3(3.331, 3.329, 3.135)],
            Self::Copper => [vec3(0.200, 0.924, 1.102), vec3(3.913, 2.453, 2.142)],
            Self::Gold => [vec3(0.143, 0.375, 1.442), vec3(3.983, 2.386, 1.603)],
            Self::Iron => [vec3(2.911, 2.950, 2.585), vec3(3.089, 2.932, 2.767)],
            Self::Nickel => [vec3(2.367, 1.663, 1.467), vec3(4.499, 3.050, 2.345)],
            Self::Platinum => [vec3(2.376, 2.085, 1.845), vec3(4.266, 3.715, 3.137)],
            Self::Silver => [vec3(0.155, 0.117, 0.138), vec3(4.828, 3.122, 2.147)],
            Self::Titanium => [vec3(2.741, 2.542, 2.267), vec3(3.814, 3.435, 3.039)],
        }
    }
}
