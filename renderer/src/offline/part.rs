//! Renders one part of an image: a subset of its samples, its pixels, or both.

use super::batches::BatchKind;
use super::{AovPlane, Extent, ImageProgress, OfflineSession, Shot};
use crate::error::Error;
use std::ops::Range;
use tandem_kernels::frame::{Frame, TILE_SIZE};
use tandem_world::World;

/// The means of a part, before any post-processing, and what a merge needs to know in order to do that.
pub struct PartResult {
    pub planes: Vec<AovPlane>,
    /// The frame of the whole image, with the camera at the time that the shutter opens.
    pub frame: Frame,
    pub is_direct_noise_free: bool,
    pub progress: ImageProgress,
}

/// The tiles of `frame` that overlap a rectangle of its pixels.
fn tiles_covering(frame: &Frame, columns: &Range<u32>, rows: &Range<u32>) -> Vec<u32> {
    let tile_range = |pixels: &Range<u32>| pixels.start / TILE_SIZE..pixels.end.div_ceil(TILE_SIZE);
    let mut tiles = Vec::new();
    for row in tile_range(rows) {
        tiles.extend(tile_range(columns).map(|column| row * frame.tiles_across() + column));
    }
    tiles
}

impl OfflineSession {
    /// Renders `extent`, which must be inside the image and not empty. Returns `None` if it was stopped, or lost its
    /// last device. The session must have neither a time limit nor a noise target.
    pub fn render_part(
        &mut self,
        world: &mut World,
        shot: Shot,
        extent: &Extent,
        on_progress: &dyn Fn(ImageProgress),
    ) -> Result<Option<PartResult>, Error> {
        let Extent { columns, rows, samples } = extent;
        let bands = self.bands();
        let mut planes = Vec::new();
        let mut detail_planes = Vec::new();
        // The camera is read back from this shot at the end, so do not move on to the next.
        let mut state = self.new_state(Shot { next_time: None, ..shot });
        state.sample_range = samples.clone();
        for band in 0..bands.count() {
            let top = bands.output_rows(band).start.max(rows.start);
            let bottom = bands.output_rows(band).end.min(rows.end);
            if top >= bottom {
                continue;
            }
            let first_row = bands.traced_rows(band).start;
            let band_rows = top - first_row..bottom - first_row;
            state.position.band = band;
            let frame = self.start_band(&state)?;
            self.render.restrict_to(samples.start, tiles_covering(&frame, columns, &band_rows));
            if samples.start == 0 {
                self.trace_detail(world, &state);
            }
            while self.add_batch(world, &mut state, BatchKind::Interruptible) {
                let rows_done = f64::from(self.render.samples()) / samples.len() as f64 * band_rows.len() as f64;
                on_progress(self.progress(&state, (f64::from(top - rows.start) + rows_done) / rows.len() as f64));
            }
            if self.samples_left(&state) > 0 {
                return Ok(None);
            }
            let rectangle = [columns.clone(), band_rows];
            self.render.append_detail_planes(&rectangle, &mut detail_planes);
            self.render.append_planes(rectangle, &mut planes);
        }
        planes.append(&mut detail_planes);
        Ok(Some(PartResult {
            planes,
            frame: self.commit_at(world, shot.time).1,
            is_direct_noise_free: self.render.is_direct_noise_free(),
            progress: self.progress(&state, 1.0),
        }))
    }
}
