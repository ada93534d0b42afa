//! Ball physics, using rapier. The table is modelled as level, with gravity along it.

use crate::layout::*;
use rapier3d::prelude::*;

/// The time step in seconds, short enough that the ball always moves less than its radius.
pub const STEP: f32 = 1.0 / 240.0;
const MAX_SPEED: f32 = 22.0;
const GRAVITY: f32 = 7.0;
const BUMPER_SPEED: f32 = 8.0;
/// How long a flipper takes to swing up or down.
const STROKE_SECONDS: f32 = 0.07;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Contact {
    Bumper(usize),
    Marble,
    /// Only a flipper that is swinging up counts.
    Flipper,
}

pub struct Physics {
    world: PhysicsWorld,
    ball: (RigidBodyHandle, ColliderHandle),
    flippers: [(RigidBodyHandle, ColliderHandle); 2],
    /// How far each flipper is raised, from 0 to 1.
    pub raised: [f32; 2],
    targets: Vec<(ColliderHandle, Contact)>,
    touching: Vec<Contact>,
}

fn on_table([x, z]: Point) -> Vector {
    Vector::new(x, 0.0, z)
}

impl Physics {
    pub fn new() -> Self {
        let mut world = PhysicsWorld::new();
        world.gravity = on_table([0.0, GRAVITY]);
        world.integration_parameters.dt = STEP;
        for [from, to] in walls() {
            let wall = ColliderBuilder::capsule_from_endpoints(on_table(from), on_table(to), WALL_RADIUS);
            world.insert_collider(wall.restitution(0.3), None);
        }
        let bumpers =
            BUMPERS.iter().enumerate().map(|(index, &(position, _))| (position, BUMPER_RADIUS, Contact::Bumper(index)));
        let targets = (bumpers.chain(MARBLES.map(|position| (position, MARBLE_RADIUS, Contact::Marble))))
            .map(|(position, radius, contact)| {
                (
                    world.insert_collider(
                        ColliderBuilder::ball(radius).translation(on_table(position)).restitution(1.0),
                        None,
                    ),
                    contact,
                )
            })
            .collect();
        let flippers = [0, 1].map(|side| {
            let body = RigidBodyBuilder::kinematic_position_based()
                .translation(on_table(PIVOTS[side]))
                .rotation(Vector::Y * flipper_angle(side, 0.0));
            world.insert(
                body,
                ColliderBuilder::capsule_from_endpoints(Vector::ZERO, Vector::X * FLIPPER_LENGTH, FLIPPER_RADIUS),
            )
        });
        let body = RigidBodyBuilder::dynamic()
            .translation(on_table(PLUNGER))
            .enabled_translations(true, false, true)
            .can_sleep(false);
        let ball = ColliderBuilder::ball(BALL_RADIUS).restitution(0.3).friction(0.0);
        let ball = world.insert(body, ball.friction_combine_rule(CoefficientCombineRule::Min));
        Self { world, ball, flippers, raised: [0.0; 2], targets, touching: Vec::new() }
    }

    pub fn ball(&self) -> Point {
        let position = self.world.bodies[self.ball.0].translation();
        [position.x, position.z]
    }

    pub fn reset_ball(&mut self, from: Point, velocity: Point) {
        let ball = &mut self.world.bodies[self.ball.0];
        ball.set_translation(on_table(from), true);
        ball.set_linvel(on_table(velocity), true);
    }

    /// Advances by [`STEP`], and returns the ball's new contacts.
    pub fn step(&mut self, is_held: [bool; 2]) -> Vec<Contact> {
        let mut targets = self.targets.clone();
        for (side, &(body, collider)) in self.flippers.iter().enumerate() {
            let before = self.raised[side];
            self.raised[side] = (before + if is_held[side] { STEP } else { -STEP } / STROKE_SECONDS).clamp(0.0, 1.0);
            let angle = flipper_angle(side, self.raised[side]);
            self.world.bodies[body].set_next_kinematic_rotation(Rotation::from_rotation_y(angle));
            targets.extend((self.raised[side] > before).then_some((collider, Contact::Flipper)));
        }
        self.world.step();

        let is_pushing = |other| {
            self.world.contact_pair(self.ball.1, other).is_some_and(|pair| pair.total_impulse_magnitude() > 0.0)
        };
        let touching: Vec<_> =
            targets.into_iter().filter(|&(other, _)| is_pushing(other)).map(|(_, contact)| contact).collect();
        let new: Vec<_> = touching.iter().copied().filter(|contact| !self.touching.contains(contact)).collect();
        self.touching = touching;

        let ball = &mut self.world.bodies[self.ball.0];
        let mut velocity = ball.linvel();
        for contact in &self.touching {
            if let Contact::Bumper(index) = *contact {
                let away = (ball.translation() - on_table(BUMPERS[index].0)).normalize();
                velocity += away * (BUMPER_SPEED - velocity.dot(away)).max(0.0);
            }
        }
        ball.set_linvel(velocity.clamp_length_max(MAX_SPEED), true);
        new
    }
}
