//! The rules of the game.

use crate::layout::{BUMPERS, DRAIN, PLUNGER};
use crate::physics::{Contact, Physics, STEP};

const BALLS: u32 = 3;
/// How long a bumper's flash takes to fade.
const FLASH_SECONDS: f32 = 0.5;

#[derive(Clone, Copy)]
pub struct Buttons {
    pub flippers: [bool; 2],
    pub plunger: bool,
}

pub struct Game {
    pub physics: Physics,
    pub score: u32,
    /// Balls left, including the one in play. At 0, the next launch starts a new game.
    pub balls: u32,
    /// How far the plunger is pulled back, from 0 to 1.
    pub pull: f32,
    /// The brightness of each bumper's flash, from 0 to 1.
    pub flashes: [f32; BUMPERS.len()],
}

impl Game {
    pub fn new() -> Self {
        Self { physics: Physics::new(), score: 0, balls: BALLS, pull: 0.0, flashes: [0.0; BUMPERS.len()] }
    }

    /// Advances the game by [`STEP`], and prints events to standard output.
    pub fn step(&mut self, buttons: Buttons) {
        self.update_plunger(buttons.plunger);
        self.flashes = self.flashes.map(|flash| (flash - STEP / FLASH_SECONDS).max(0.0));
        for touch in self.physics.step(buttons.flippers) {
            let (name, points) = match touch {
                Contact::Bumper(index) => {
                    self.flashes[index] = 1.0;
                    ("bumper", 100)
                }
                Contact::Marble => ("marble", 50),
                Contact::Flipper => ("flipper", 10),
            };
            self.score += points;
            println!("{name}: {}", self.score);
        }
        if self.physics.ball()[1] > DRAIN {
            self.balls -= 1;
            self.physics.reset_ball(PLUNGER, [0.0; 2]);
            println!("{}: {}", if self.balls == 0 { "game over" } else { "drained" }, self.score);
        }
    }

    fn update_plunger(&mut self, is_held: bool) {
        if is_held {
            self.pull = (self.pull + STEP).min(1.0);
        } else if let pull @ STEP.. = std::mem::take(&mut self.pull)
            && let ball @ [x, z] = self.physics.ball()
            && (x - PLUNGER[0]).hypot(z - PLUNGER[1]) < 0.3
        {
            if self.balls == 0 {
                self.balls = BALLS;
                self.score = 0;
            }
            self.physics.reset_ball(ball, [0.0, -13.0 - 6.0 * pull]);
            println!("launch: {}", self.score);
        }
    }
}
