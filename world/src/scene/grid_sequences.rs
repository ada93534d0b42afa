//! Grids that change with time. Only the current frame of each is in memory.

use super::World;
use std::sync::Arc;
use tandem_tiles::TextureData;

pub struct GridSequence {
    /// The texture that it replaces, which starts as its first frame.
    pub texture: u32,
    pub fps: f64,
    pub frame_count: usize,
    pub read_frame: Arc<dyn Fn(usize) -> Result<TextureData, String> + Send + Sync>,
}

#[derive(Default)]
pub struct GridSequences {
    /// Each with the frame that is in its texture.
    playing: Vec<(GridSequence, usize)>,
    error: Option<String>,
}

impl GridSequences {
    /// The time of the last frame, which then stays.
    pub fn end(&self) -> f64 {
        let ends = self.playing.iter().map(|(sequence, _)| (sequence.frame_count - 1) as f64 / sequence.fps);
        ends.fold(0.0, f64::max)
    }

    pub fn uses(&self, texture: u32) -> bool {
        self.playing.iter().any(|(sequence, _)| sequence.texture == texture)
    }
}

impl World {
    pub fn add_grid_sequence(&mut self, sequence: GridSequence) {
        self.grid_sequences.playing.push((sequence, 0));
    }

    pub(super) fn load_grid_frames(&mut self, time: f64) {
        /// A time that is meant to be a frame's may have been rounded to just before it.
        const TOLERANCE: f64 = 1e-3;
        for (sequence, current) in &mut self.grid_sequences.playing {
            let frame = ((time * sequence.fps + TOLERANCE) as usize).min(sequence.frame_count - 1);
            if std::mem::replace(current, frame) == frame {
                continue;
            }
            match (sequence.read_frame)(frame) {
                Ok(grid) => self.textures[sequence.texture] = grid,
                Err(why) => self.grid_sequences.error = Some(why),
            }
            self.commit_state.invalidate();
        }
    }

    /// Fails if a frame of a sequence could not be read since the last call. The frame before it stands in for it.
    pub fn check_grid_frames(&mut self) -> Result<(), String> {
        self.grid_sequences.error.take().map_or(Ok(()), Err)
    }
}
