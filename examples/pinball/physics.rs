//! The ball and what it meets, in rapier. The table is level, and gravity pulls along it.

use crate::layout::*;
use rapier3d::prelude::*;

/// Short enough that the ball never moves by its own radius.
pub const STEP: f32 = 1.0 / 240.0;
const TOP_SPEED: f32 = 22.0;
const SLOPE: f32 = 7.0;
const KICK: f32 = 8.0;
/// Seconds for a flipper's stroke.
const STROKE: f32 = 0.07;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Touch {
    Bumper(usize),
    Marble,
    /// One that is on its way up.
    Flipper,
}

pub struct Physics {
    world: PhysicsWorld,
    ball: (RigidBodyHandle, ColliderHandle),
    flippers: [(RigidBodyHandle, ColliderHandle); 2],
    /// From 0 to 1.
    pub raised: [f32; 2],
    targets: Vec<(ColliderHandle, Touch)>,
    touching: Vec<Touch>,
}

fn level([x, z]: Point) -> Vector {
    Vector::new(x, 0.0, z)
}

impl Physics {
    pub fn new() -> Self {
        let mut world = PhysicsWorld::new();
        (world.gravity, world.integration_parameters.dt) = (level([0.0, SLOPE]), STEP);
        for [from, to] in walls() {
            let wall = ColliderBuilder::capsule_from_endpoints(level(from), level(to), WALL_RADIUS);
            world.insert_collider(wall.restitution(0.3), None);
        }
        let bumpers = BUMPERS.iter().enumerate().map(|(index, &(at, _))| (at, BUMPER_RADIUS, Touch::Bumper(index)));
        let targets = (bumpers.chain(MARBLES.map(|at| (at, MARBLE_RADIUS, Touch::Marble))))
            .map(|(at, radius, touch)| {
                (
                    world.insert_collider(ColliderBuilder::ball(radius).translation(level(at)).restitution(1.0), None),
                    touch,
                )
            })
            .collect();
        let flippers = [0, 1].map(|side| {
            let body = RigidBodyBuilder::kinematic_position_based()
                .translation(level(PIVOTS[side]))
                .rotation(Vector::Y * flipper_angle(side, 0.0));
            world.insert(
                body,
                ColliderBuilder::capsule_from_endpoints(Vector::ZERO, Vector::X * FLIPPER_LENGTH, FLIPPER_RADIUS),
            )
        });
        let body = RigidBodyBuilder::dynamic()
            .translation(level(PLUNGER))
            .enabled_translations(true, false, true)
            .can_sleep(false);
        let ball = ColliderBuilder::ball(BALL_RADIUS).restitution(0.3).friction(0.0);
        let ball = world.insert(body, ball.friction_combine_rule(CoefficientCombineRule::Min));
        Self { world, ball, flippers, raised: [0.0; 2], targets, touching: Vec::new() }
    }

    pub fn ball(&self) -> Point {
        let at = self.world.bodies[self.ball.0].translation();
        [at.x, at.z]
    }

    pub fn throw(&mut self, from: Point, velocity: Point) {
        let ball = &mut self.world.bodies[self.ball.0];
        ball.set_translation(level(from), true);
        ball.set_linvel(level(velocity), true);
    }

    /// Gives what the ball has just come to touch.
    pub fn step(&mut self, is_held: [bool; 2]) -> Vec<Touch> {
        let mut targets = self.targets.clone();
        for (side, &(body, collider)) in self.flippers.iter().enumerate() {
            let before = self.raised[side];
            self.raised[side] = (before + if is_held[side] { STEP } else { -STEP } / STROKE).clamp(0.0, 1.0);
            let angle = flipper_angle(side, self.raised[side]);
            self.world.bodies[body].set_next_kinematic_rotation(Rotation::from_rotation_y(angle));
            targets.extend((self.raised[side] > before).then_some((collider, Touch::Flipper)));
        }
        self.world.step();

        let is_pushing = |other| {
            self.world.contact_pair(self.ball.1, other).is_some_and(|pair| pair.total_impulse_magnitude() > 0.0)
        };
        let touching: Vec<_> =
            targets.into_iter().filter(|&(other, _)| is_pushing(other)).map(|(_, touch)| touch).collect();
        let new: Vec<_> = touching.iter().copied().filter(|touch| !self.touching.contains(touch)).collect();
        self.touching = touching;

        let ball = &mut self.world.bodies[self.ball.0];
        let mut velocity = ball.linvel();
        for touch in &self.touching {
            if let Touch::Bumper(index) = *touch {
                let away = (ball.translation() - level(BUMPERS[index].0)).normalize();
                velocity += away * (KICK - velocity.dot(away)).max(0.0);
            }
        }
        ball.set_linvel(velocity.clamp_length_max(TOP_SPEED), true);
        new
    }
}
