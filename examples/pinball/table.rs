//! Builds the table's scene, and keeps it in sync with the game.

use crate::display::Display;
use crate::game::Game;
use crate::layout::*;
use tandem::{Camera, Material, MaterialId, Mesh, MeshId, Node, NodeId, Result, Scene, Sky, Texture, Transform};

const UP: [f32; 3] = [0.0, 1.0, 0.0];

pub struct Table {
    pub scene: Scene,
    ball: NodeId,
    spare_balls: Vec<NodeId>,
    flippers: Vec<NodeId>,
    plunger: NodeId,
    bumper_lights: Vec<MaterialId>,
    display: Display,
}

fn above([x, z]: Point, height: f32) -> Transform {
    Transform::at([x, height, z])
}

/// Adds an upright prism of height 1. `outline` must be convex, and anticlockwise as seen from above.
fn prism(scene: &mut Scene, outline: &[Point]) -> Result<MeshId> {
    let positions: Vec<_> = outline.iter().flat_map(|&[x, z]| [[x, 0.0, z], [x, 1.0, z]]).collect();
    let count = positions.len() as u32;
    let faces = |low: u32| {
        let next = (low + 2) % count;
        [[low, next, next + 1], [low, next + 1, low + 1], [1, low + 1, next + 1], [0, next, low]]
    };
    let triangles: Vec<_> = (0..count).step_by(2).flat_map(faces).filter(|[a, b, c]| a != b && a != c).collect();
    scene.add_mesh(Mesh::new(&positions, &triangles))
}

/// The outline of a 2D capsule from the origin to `length` along +X.
fn capsule_outline(length: f32, radius: f32) -> Vec<Point> {
    let point = |step: u8| {
        let (sin, cos) = (std::f32::consts::TAU * (f32::from(step) + 0.5) / 32.0).sin_cos();
        [radius * cos + if cos > 0.0 { length } else { 0.0 }, -radius * sin]
    };
    (0..32).map(point).collect()
}

fn add_playfield(scene: &mut Scene) -> Result<()> {
    let size = [256, 448];
    let texel = |index: u32| {
        let from_middle = ((index % size[0]) as f32 - 118.0).hypot((index / size[0]) as f32 - 170.0);
        if (from_middle as u32 / 22).is_multiple_of(2) { [105, 105, 130, 255] } else { [75, 78, 115, 255] }
    };
    let bytes: Vec<u8> = (0..size[0] * size[1]).flat_map(texel).collect();
    let rings = scene.add_texture(Texture::rgba(size, &bytes))?;
    let paint = scene.add_material(Material::diffuse([1.0; 3]).texture(rings))?;
    scene.add_node(Node::quad([6.6, 11.6]).material(paint).transform(above([0.3, 0.0], 0.0)))?;

    let lacquer = scene.add_material(Material::diffuse([0.75, 0.08, 0.12]))?;
    for [from, to] in walls() {
        let (x, z) = (to[0] - from[0], to[1] - from[1]);
        let wall = prism(scene, &capsule_outline(x.hypot(z), WALL_RADIUS))?;
        let transform = Transform::IDENTITY.scaled([1.0, 0.4, 1.0]).turned(UP, (-z).atan2(x).to_degrees());
        scene.add_node(Node::mesh(wall).material(lacquer).transform(transform.moved([from[0], 0.0, from[1]])))?;
    }
    let glass = scene.add_material(Material::glass(1.5).absorption([0.9, 0.2, 0.1]))?;
    for position in MARBLES {
        scene.add_node(Node::sphere(MARBLE_RADIUS).material(glass).transform(above(position, MARBLE_RADIUS)))?;
    }
    Ok(())
}

impl Table {
    pub fn new() -> Result<Self> {
        let mut scene = Scene::new();
        scene.set_camera(Camera::look_at([0.3, 11.0, 10.5], [0.3, 0.0, 0.2]).fov(43.0))?;
        scene.set_sky(Sky::gradient([0.75; 3], [0.5, 0.5, 0.6], [0.01, 0.01, 0.02]))?;
        add_playfield(&mut scene)?;
        let chrome = scene.add_material(Material::mirror([0.95; 3]))?;
        let ivory = scene.add_material(Material::diffuse([0.9, 0.85, 0.5]))?;

        let post = prism(&mut scene, &capsule_outline(0.0, BUMPER_RADIUS))?;
        let mut bumper_lights = Vec::new();
        for (position, _) in BUMPERS {
            let light = scene.add_material(Material::emissive([0.0; 3]))?;
            let low = Transform::IDENTITY.scaled([1.0, 0.25, 1.0]).moved([position[0], 0.0, position[1]]);
            scene.add_node(Node::mesh(post).material(ivory).transform(low))?;
            scene.add_node(Node::sphere(0.3).material(light).transform(above(position, 0.6)))?;
            bumper_lights.push(light);
        }

        let bat = prism(&mut scene, &capsule_outline(FLIPPER_LENGTH, FLIPPER_RADIUS))?;
        let flippers = PIVOTS.iter().map(|_| scene.add_node(Node::mesh(bat).material(ivory))).collect::<Result<_>>()?;
        let plunger = scene.add_node(Node::mesh(bat).material(ivory))?;
        let mut add_ball = |position| {
            scene.add_node(Node::sphere(BALL_RADIUS).material(chrome).transform(above(position, BALL_RADIUS)))
        };
        let ball = add_ball(PLUNGER)?;
        let spare_balls = vec![add_ball([-2.2, 5.2])?, add_ball([-1.7, 5.2])?];
        let upright = Transform::IDENTITY.scaled([0.45; 3]).turned([1.0, 0.0, 0.0], 60.0).moved([0.3, 1.2, -6.0]);
        let display = Display::new(&mut scene, upright)?;
        Ok(Self { scene, ball, spare_balls, flippers, plunger, bumper_lights, display })
    }

    /// Updates the scene from the game. It sets everything on each call, since an unchanged value does not restart
    /// accumulation.
    pub fn update(&mut self, game: &Game) -> Result<()> {
        let scene = &mut self.scene;
        let flat = Transform::IDENTITY.scaled([1.0, 0.35, 1.0]);
        // Quantize the position, so that a ball jittering at rest lets the image converge.
        let ball = game.physics.ball().map(|coordinate| (coordinate * 256.0).round() / 256.0);
        scene.set_transform(self.ball, above(ball, BALL_RADIUS))?;
        for (side, (&flipper, [x, z])) in self.flippers.iter().zip(PIVOTS).enumerate() {
            let degrees = flipper_angle(side, game.physics.raised[side]).to_degrees();
            scene.set_transform(flipper, flat.turned(UP, degrees).moved([x, 0.0, z]))?;
        }
        scene.set_transform(self.plunger, flat.turned(UP, -90.0).moved([PLUNGER[0], 0.0, 5.25 + 0.5 * game.pull]))?;
        for ((&light, (_, color)), flash) in self.bumper_lights.iter().zip(BUMPERS).zip(game.flashes) {
            scene.set_material(light, Material::emissive(color.map(|channel| channel * (13.0 + 90.0 * flash))))?;
        }
        (2..).zip(&self.spare_balls).try_for_each(|(needed, &ball)| scene.set_visible(ball, game.balls >= needed))?;
        self.display.show(scene, game.score)
    }
}
