//! The frame loop, with fake tracers that paint each tile with its number.

use super::*;
use std::time::Duration;
use tandem_kernels::frame::{TILE_PIXELS, TileSums};
use tandem_tiles::Traced;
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

/// A picture of 7 by 3 tiles, with ragged edges.
fn renderer(lifetimes: &[u32]) -> Renderer {
    let world = World::parse("a.ron".as_ref(), "Scene()", &mut Vec::new()).unwrap();
    let frame = Frame {
        camera: world.view([1, 1]).camera(),
        width: 100,
        height: 40,
        bounces: 0,
        seed: 0,
        absorption: Default::default(),
    };
    let fakes = lifetimes
        .iter()
        .map(|&jobs| Box::new(Fake { jobs_before_failing: jobs, drawn: Vec::new() }) as Box<dyn Tracer>);
    Renderer::new(Devices(fakes.collect()), Arc::new(world.commit()), frame, |_| {}).unwrap()
}

fn assert_whole(renderer: &Renderer) {
    let expected = (0..100 * 40).map(|index| [(index / 100 / 16 * 7 + index % 100 / 16 + 1) as f32; 3]);
    assert!(renderer.film().radiance().into_iter().eq(expected));
}

#[test]
fn the_tiles_of_a_tracer_that_fails_are_drawn_by_the_others() {
    for lifetimes in [[0, 99, 99], [99, 2, 2], [1, 2, 99]] {
        let mut renderer = renderer(&lifetimes);
        assert!(renderer.add_samples(5 * LARGEST_BLOCK, &Stop::default()).unwrap());
        assert_eq!(renderer.tallies().iter().map(|tally| tally.tiles).sum::<u64>(), 5 * 21);
        assert_whole(&renderer);
    }
}

#[test]
fn losing_the_last_tracer_is_an_error() {
    let error = renderer(&[1, 2]).add_samples(9 * LARGEST_BLOCK, &Stop::default()).unwrap_err();
    assert_eq!(error.to_string(), "fake: it broke");
}

#[test]
fn a_stopped_frame_leaves_every_tile_a_true_mean() {
    let (mut renderer, stop) = (renderer(&[99, 99]), Stop::default());
    assert!(renderer.add_samples(3, &stop).unwrap());
    stop.request();
    assert!(!renderer.add_samples(5, &stop).unwrap());
    assert_eq!(renderer.samples(), 3);
    assert_whole(&renderer);
}
