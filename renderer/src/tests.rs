//! The frame loop, with fake tracers that paint each tile with its number.

use crate::crew::LARGEST_BLOCK;
use crate::live::Live;
use crate::*;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;
use tandem_kernels::frame::{Frame, TILE_PIXELS, TileSums};
use tandem_tiles::{Job, Snapshot, Stop, Traced, Tracer, TracerError};
use tandem_world::World;

struct Fake {
    jobs_before_failing: u32,
    drawn: Vec<(u32, TileSums)>,
}

impl Tracer for Fake {
    fn name(&self) -> &str {
        "fake"
    }

    fn batch_size(&self) -> u64 {
        1 << 20
    }

    fn prepare(&mut self, _: &Arc<Snapshot>) -> Result<(), TracerError> {
        Ok(())
    }

    /// A stopped job draws its first tile only.
    fn start(&mut self, job: Job) -> Result<(), TracerError> {
        let tiles = job.tiles.take(if job.stop.is_requested() { 1 } else { usize::MAX });
        self.drawn =
            tiles.map(|tile| (tile, [[(tile + 1) as f32 * job.samples.len() as f32; 3]; TILE_PIXELS])).collect();
        Ok(())
    }

    fn finish(&mut self) -> Result<Traced<'_>, TracerError> {
        self.jobs_before_failing = self.jobs_before_failing.checked_sub(1).ok_or(TracerError("it broke".into()))?;
        let time = Duration::from_millis(self.drawn.len() as u64);
        Ok(Traced { tiles: self.drawn.iter().map(|(tile, sums)| (*tile, sums)).collect(), rays: 1, time })
    }
}

fn devices(lifetimes: &[u32]) -> Devices {
    let fake = |&jobs: &u32| Box::new(Fake { jobs_before_failing: jobs, drawn: Vec::new() }) as Box<dyn Tracer>;
    let committer = Committer::new(NonZeroUsize::MIN, false).unwrap();
    let surveyors =
        crate::guiding::Surveyors { pool: committer.pool.clone(), instructions: crate::InstructionSet::Portable };
    Devices { surveyors, tracers: lifetimes.iter().map(fake).collect(), notify: Arc::new(|_| {}), committer }
}

/// For a picture of 7 by 3 tiles, with ragged edges.
fn request(budget: Option<Duration>) -> Request {
    let mut world = World::default();
    Request {
        number: 0,
        frame: Frame::new(world.view([1, 1]).camera(), [100, 40], 0, 0),
        snapshot: world.commit(),
        commit_time: Duration::ZERO,
        layers: Layers { radiance: true, depth: true },
        pace: Pace { budget, samples: None, most_samples: 2, most_time: None, is_guided: true },
        is_cut: false,
    }
}

/// An exposure, and a way to add samples to it.
fn exposure(lifetimes: &[u32]) -> (Exposure, impl Fn(&mut Exposure, u32, &Stop) -> Result<bool, Error> + use<>) {
    let Request { snapshot, frame, .. } = request(None);
    let exposure = Exposure::new(devices(lifetimes), &snapshot, frame).unwrap();
    (exposure, move |exposure, samples, stop| exposure.add_samples(&snapshot, frame.camera, samples, stop))
}

fn assert_whole(radiance: &[[f32; 3]]) {
    let expected = (0..100 * 40).map(|index| [(index / 100 / 16 * 7 + index % 100 / 16 + 1) as f32; 3]);
    assert!(radiance.iter().copied().eq(expected));
}

#[test]
fn the_tiles_of_a_tracer_that_fails_are_drawn_by_the_others() {
    for lifetimes in [[0, 99, 99], [99, 2, 2], [1, 2, 99]] {
        let (mut exposure, add) = exposure(&lifetimes);
        assert!(add(&mut exposure, 5 * LARGEST_BLOCK, &Stop::default()).unwrap());
        assert_eq!(exposure.tallies().iter().map(|tally| tally.tiles).sum::<u64>(), 5 * 21);
        assert_whole(&exposure.radiance());
    }
}

#[test]
fn losing_the_last_tracer_is_an_error() {
    let (mut exposure, add) = exposure(&[1, 2]);
    assert_eq!(add(&mut exposure, 9 * LARGEST_BLOCK, &Stop::default()).unwrap_err().to_string(), "fake: it broke");
}

#[test]
fn a_stopped_frame_leaves_every_tile_a_true_mean() {
    let ((mut exposure, add), stop) = (exposure(&[99, 99]), Stop::default());
    assert!(add(&mut exposure, 3, &stop).unwrap());
    stop.request();
    assert!(!add(&mut exposure, 5, &stop).unwrap());
    assert_eq!(exposure.samples(), 3);
    assert_whole(&exposure.radiance());
}

#[test]
fn a_still_view_is_redrawn_at_full_size_in_slices_over_the_quick_picture() {
    let (mut live, request) = (Live::new(devices(&[999])), request(Some(Duration::from_nanos(1))));
    let mut draw = |request: &Request| live.draw(request, &Stop::default()).unwrap();
    let quick = draw(&request);
    assert_eq!((quick.size, quick.full_size, quick.is_new), ([17, 7], [100, 40], true));
    let slices: Vec<_> = (0..43).map(|_| draw(&request)).collect();
    assert_eq!((slices[0].size, slices[0].radiance[3999], slices[0].depth[3999]), ([100, 40], [2.0; 3], 2.0));
    let progress =
        [19, 20, 40, 41, 42].map(|at| (slices[at].samples, slices[at].is_finished, slices[at].tallies[0].tiles));
    assert_eq!(progress, [(0, false, 2), (1, false, 2), (1, false, 1), (2, true, 1), (2, true, 0)]);
    assert_whole(&slices[42].radiance);
    assert_eq!(draw(&Request { is_cut: true, ..request }).size, [17, 7]);
}

#[test]
fn a_painter_hands_frames_back_in_order_and_keeps_few() {
    let mut painter = Painter::new(devices(&[9999])).unwrap();
    let of_width = |width| Request { frame: Frame { width, ..request(None).frame }, ..request(None) };
    let collect = |painter: &mut Painter| painter.collect(Duration::MAX).map(|picture| picture.unwrap().size[0]);
    painter.start(of_width(1));
    for width in 2..50 {
        painter.start(of_width(width));
        assert_eq!(collect(&mut painter), Some(width - 1));
    }
    (50..=500).for_each(|width| painter.start(of_width(width)));
    let widths: Vec<_> = std::iter::from_fn(|| collect(&mut painter)).collect();
    assert!(widths.len() <= 4 && widths.is_sorted() && widths.last() == Some(&500), "{widths:?}");
}
