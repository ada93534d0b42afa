//! A job's frame and aids.

use super::{Checked, ensure, is_within};
use tandem_kernels::NONE;
use tandem_kernels::cache::SIDE;
use tandem_kernels::frame::{Frame, Mode};
use tandem_kernels::guide::{CELL, LOTTERY_WORDS, Split};
use tandem_kernels::instance::Shape;
use tandem_kernels::texels::Piece;
use tandem_tiles::{CacheData, GuideData, Job, Snapshot, TexelData};

const MOST_SIDE: u32 = 1 << 24;
const MOST_PIXELS: usize = 1 << 28;
const MOST_BOUNCES: u32 = 1024;
/// In one job, and in a picture.
const MOST_SAMPLES: usize = 64;
const LAST_SAMPLE: u32 = 1 << 25;
const MOST_PIECES: u32 = 64;
const MOST_CANDIDATES: u32 = 127;

/// With its tiles' margins.
fn is_of_fair_size(frame: &Frame) -> bool {
    let [width, height] = frame.size().map(|side| side as usize + 16);
    frame.width.max(frame.height) <= MOST_SIDE && width * height <= 2 * MOST_PIXELS
}

pub fn frame(frame: &Frame, snapshot: &Snapshot) -> Checked {
    ensure(is_of_fair_size(frame) && frame.bounces <= MOST_BOUNCES, "the picture is past the limits")?;
    ensure(frame.medium == NONE || is_within(frame.medium, &snapshot.materials), "the camera's medium is not there")
}

pub fn job(Job { snapshot, aids, frame, tiles, samples, .. }: &Job) -> Checked {
    let count = if aids.picks.is_empty() { frame.tile_count() } else { aids.picks.len() as u32 };
    let are_in_picture =
        tiles.end <= count.min(frame.tile_count()) && aids.picks.iter().all(|&tile| tile < frame.tile_count());
    ensure(!tiles.is_empty() && are_in_picture, "a tile is not in the picture")?;
    ensure(
        (1..=MOST_SAMPLES).contains(&samples.len()) && samples.end <= LAST_SAMPLE,
        "the samples are past the limits",
    )?;
    ensure(is_guide(&aids.guide), "the guide is broken")?;
    ensure(
        is_cache(&aids.cache) && (frame.mode != Mode::Probes || !aids.cache.probes.is_empty()),
        "the cache is broken",
    )?;
    ensure(!frame.has(Frame::TEXELS) || are_texels(&aids.texels, snapshot), "the texels are broken")?;
    let lights = &snapshot.lights;
    let has_past = aids.past_lights.is_empty() || aids.past_lights.len() == lights.all.len();
    let can_recall =
        aids.recall.is_none_or(|it| is_of_fair_size(&it.past_frame) && it.most_candidates <= MOST_CANDIDATES);
    let has_near = !frame.has(Frame::RESAMPLING) || lights.all.len() + 2 > lights.totals.len();
    // With picks, two tiles could write one reservoir.
    ensure(
        has_past && can_recall && has_near && (aids.recall.is_none() || aids.picks.is_empty()),
        "there is nothing to resample",
    )
}

fn is_guide(GuideData { splits, cells, lotteries }: &GuideData) -> bool {
    let leads_on = |own: usize, link: u32| match link.checked_sub(CELL) {
        Some(cell) => is_within(cell, cells),
        None => (own + 1..splits.len()).contains(&(link as usize)),
    };
    let is_sound =
        |(own, split): (usize, &Split)| split.axis < 6 && split.links.iter().all(|&link| leads_on(own, link));
    lotteries.len() == cells.len() * LOTTERY_WORDS as usize && splits.iter().enumerate().all(is_sound)
}

fn is_cache(CacheData { probes, starts, members }: &CacheData) -> bool {
    let Some(&end) = starts.last() else { return true };
    let are_buckets = starts.len() == (SIDE * SIDE + 1) as usize && starts.is_sorted() && end as usize <= members.len();
    are_buckets && members.iter().all(|&probe| is_within(probe, probes))
}

fn are_texels(TexelData { pieces, starts }: &TexelData, snapshot: &Snapshot) -> bool {
    let is_there = |piece: &Piece| match snapshot.instances.get(piece.instance as usize).map(|it| it.shape) {
        Some(Shape::Mesh(mesh)) => is_within(piece.primitive().triangle, &snapshot.meshes[mesh as usize].triangles),
        shape => matches!(shape, Some(Shape::Sphere | Shape::Plane)),
    };
    let is_run = |&[first, end]: &[u32; 2]| first < end && end - first <= MOST_PIECES && end as usize <= pieces.len();
    starts.len() > 1 && starts.array_windows().all(is_run) && pieces.iter().all(is_there)
}
