//! The table's layout, shared by physics and rendering. A point is `[x, z]`, with z towards the player.

pub type Point = [f32; 2];

pub const BALL_RADIUS: f32 = 0.2;
pub const WALL_RADIUS: f32 = 0.08;
pub const PLUNGER: Point = [3.0, 4.9];
/// A ball past this z is lost.
pub const DRAIN: f32 = 5.6;

pub const BUMPER_RADIUS: f32 = 0.42;
/// Each bumper's position and light colour.
pub const BUMPERS: [(Point, [f32; 3]); 4] = [
    ([-1.1, -2.7], [1.0, 0.15, 0.1]),
    ([1.1, -2.9], [0.1, 0.5, 1.0]),
    ([0.0, -1.2], [1.0, 0.7, 0.1]),
    ([-1.4, -0.1], [0.15, 1.0, 0.3]),
];

pub const MARBLE_RADIUS: f32 = 0.36;
/// Glass obstacles.
pub const MARBLES: [Point; 2] = [[1.55, 0.4], [-0.75, 1.3]];

pub const FLIPPER_LENGTH: f32 = 1.05;
pub const FLIPPER_RADIUS: f32 = 0.12;
/// The pivots of the left and right flippers.
pub const PIVOTS: [Point; 2] = [[-1.3, 4.1], [1.3, 4.1]];

/// A flipper's angle about +Y in radians, where 0 is along +X. `raised` runs from 0 to 1.
pub fn flipper_angle(side: usize, raised: f32) -> f32 {
    let lift = raised - 0.5;
    if side == 0 { lift } else { std::f32::consts::PI - lift }
}

pub fn walls() -> Vec<[Point; 2]> {
    let arch = (0..=24u8).map(|step| {
        let (sin, cos) = (std::f32::consts::PI * f32::from(step) / 24.0).sin_cos();
        [0.3 + 3.0 * cos, -2.5 - 3.0 * sin]
    });
    // The kink sends a ball that rides the left wall back into play.
    let left = [[-2.7, -1.6], [-2.35, -1.0], [-2.7, -0.7], [-2.7, 5.6]];
    let outline: Vec<_> = [[2.7, -1.8], [2.7, 5.2], [3.3, 5.2]].into_iter().chain(arch).chain(left).collect();
    let lanes = [[[-2.7, 2.9], [-1.36, 4.01]], [[2.7, 2.9], [1.36, 4.01]]];
    outline.array_windows().copied().chain(lanes).collect()
}
