//! Pinball: `cargo run --release --example pinball`.
//!
//! Hold and let go of Space to launch. The left and right arrows, or A and D, work the flippers. Esc quits.

mod display;
mod game;
mod layout;
mod physics;
mod table;

use game::{Buttons, Game};
use minifb::{Key, Window, WindowOptions};
use std::time::{Duration, Instant};
use table::Table;
use tandem::{Frame, Options, Output, Renderer};

/// Caps the time step, so that after a stall the game slows down instead of jumping.
const MAX_TICK: Duration = Duration::from_millis(100);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut game = Game::new();
    let mut table = Table::new()?;
    let mut renderer = Renderer::new(Options::new().spare_cores(0))?;
    let mut window = Window::new("pinball", 480, 600, WindowOptions { resize: true, ..WindowOptions::default() })?;
    window.set_target_fps(120);
    println!("Hold and let go of Space to launch; the left and right arrows flip; Esc quits");

    let mut last_tick = Instant::now();
    let mut accumulator = 0.0;
    let mut pixels = Vec::new();
    while window.is_open() && !window.is_key_down(Key::Escape) {
        let is_down = |keys: [Key; 2]| keys.into_iter().any(|key| window.is_key_down(key));
        let flippers = [[Key::Left, Key::A], [Key::Right, Key::D]].map(is_down);
        let buttons = Buttons { flippers, plunger: is_down([Key::Space, Key::Down]) };
        accumulator += std::mem::replace(&mut last_tick, Instant::now()).elapsed().min(MAX_TICK).as_secs_f32();
        while accumulator >= physics::STEP {
            game.step(buttons);
            accumulator -= physics::STEP;
        }

        // The game ticks at its own rate. The renderer takes the newest state whenever it is idle.
        let size = <[usize; 2]>::from(window.get_size()).map(|side| side.max(1) as u32);
        table.update(&game)?;
        renderer.start(&mut table.scene, Frame::new(size).target_fps(40.0).bounces(5).max_samples(256))?;
        pixels.resize((size[0] * size[1]) as usize, 0);
        if renderer.try_finish(Output::new(size).packed(&mut pixels))?.is_some() {
            let state = if game.balls == 0 { "game over".into() } else { format!("{} balls", game.balls) };
            window.set_title(&format!("pinball | score {} | {state}", game.score));
            window.update_with_buffer(&pixels, size[0] as usize, size[1] as usize)?;
        } else {
            window.update();
        }
    }
    Ok(())
}
