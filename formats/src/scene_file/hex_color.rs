//! Colours as a paint program or a style sheet writes them.

use crate::diagnostic::quoted;
use tandem_world::math::srgb_to_linear;

/// Converts an sRGB code, `#rrggbb` or `#rgb`, to a linear colour.
pub fn parse_hex_color(code: &str) -> Result<[f64; 3], String> {
    let digits = code.strip_prefix('#').and_then(|code| code.chars().map(|digit| digit.to_digit(16)).collect());
    let digits: Vec<u32> = digits.unwrap_or_default();
    let bytes = match digits[..] {
        [red, green, blue] => [red, green, blue].map(|digit| 17 * digit),
        [_, _, _, _, _, _] => [0, 2, 4].map(|first| 16 * digits[first] + digits[first + 1]),
        _ => return Err(format!("expected a hex colour such as \"#ff8800\", found {}", quoted(code))),
    };
    Ok(bytes.map(|byte| srgb_to_linear(byte as f32 / 255.0).into()))
}
