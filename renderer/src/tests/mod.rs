//! The frame loop, with fake tracers.

mod fake;

use crate::crew::LARGEST_BLOCK;
use crate::live::Live;
use crate::*;
use fake::{Fake, lasting, shade_of, shown};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use tandem_kernels::frame::Frame;
use tandem_tiles::{Stop, Tracer};
use tandem_world::World;

fn with_film(calls: u32) -> Fake {
    Fake { film: Some((request(None).frame, Vec::new())), ..lasting(calls) }
}

fn devices(fakes: impl IntoIterator<Item = Fake>) -> Devices {
    let tracers = fakes.into_iter().map(|fake| Box::new(fake) as Box<dyn Tracer>).collect();
    let committer = Committer::new(NonZeroUsize::MIN, false).unwrap();
    let hands = crate::film::Hands { pool: committer.pool.clone(), instructions: crate::InstructionSet::Portable };
    Devices { hands, tracers, notify: Arc::new(|_| {}), committer, is_patient: false }
}

/// For a picture of 7 by 3 tiles, with ragged edges.
fn request(budget: Option<Duration>) -> Request {
    let mut world = World::default();
    Request {
        number: 0,
        frame: Frame::new(world.view([1, 1]).camera(), [100, 40], 0, 0),
        snapshot: world.commit(),
        commit_time: Duration::ZERO,
        layers: Layers { radiance: true, depth: true, surfaces: false },
        pace: Pace { budget, samples: None, most_samples: 2, most_time: None, is_guided: true },
        is_cut: false,
        treatment: Default::default(),
    }
}

/// An exposure, and a way to add samples to it.
fn exposure(lifetimes: &[u32]) -> (Exposure, impl Fn(&mut Exposure, u32, &Stop) -> Result<bool, Error> + use<>) {
    let Request { snapshot, frame, .. } = request(None);
    let exposure = Exposure::new(devices(lifetimes.iter().copied().map(lasting)), &snapshot, frame).unwrap();
    (exposure, move |exposure, samples, stop| exposure.add_samples(&snapshot, frame.camera, samples, stop))
}

fn shades() -> impl Iterator<Item = f32> {
    (0..100 * 40).map(|index| shade_of(index / 100 / 16 * 7 + index % 100 / 16))
}

fn assert_whole(radiance: &[[f32; 3]]) {
    assert!(radiance.iter().copied().eq(shades().map(|shade| [shade; 3])));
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
    let (mut live, request) = (Live::new(devices([lasting(999)])), request(Some(Duration::from_nanos(1))));
    let mut draw = |request: &Request| live.draw(request, &Stop::default(), || false).unwrap();
    let quick = draw(&request);
    assert_eq!((quick.size, quick.full_size, quick.is_new), ([17, 7], [100, 40], true));
    let slices: Vec<_> = (0..43).map(|_| draw(&request)).collect();
    assert_eq!(
        (slices[0].size, slices[0].radiance[3999], slices[0].depth[3999]),
        ([100, 40], [shade_of(1); 3], shade_of(1))
    );
    let progress =
        [19, 20, 40, 41, 42].map(|at| (slices[at].samples, slices[at].is_finished, slices[at].tallies[0].tiles));
    assert_eq!(progress, [(0, false, 1), (1, false, 1), (1, false, 1), (2, true, 1), (2, true, 0)]);
    assert_whole(&slices[42].radiance);
    assert_eq!(draw(&Request { is_cut: true, ..request }).size, [17, 7]);
}

#[test]
fn a_painter_hands_frames_back_in_order_and_keeps_few() {
    let mut painter = Painter::new(devices([lasting(9999)])).unwrap();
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

/// For a display alone, as a window asks.
fn screen_request(budget: Option<Duration>) -> Request {
    let request = request(budget);
    Request { layers: Layers::default(), pace: Pace { most_samples: 6, ..request.pace }, ..request }
}

#[test]
fn a_film_that_is_lost_at_any_call_costs_nothing_but_time() {
    for (calls, budget) in (0..60).flat_map(|calls| [(calls, None), (calls, Some(Duration::from_nanos(1)))]) {
        for interval in [Duration::ZERO, Duration::MAX] {
            let (mut live, request) =
                (Live::new(devices([with_film(calls), with_film(2 * calls), lasting(9999)])), screen_request(budget));
            live.copy_interval = interval;
            let mut pictures = std::iter::repeat_with(|| live.draw(&request, &Stop::default(), || false).unwrap());
            let whole = |picture: &Picture| picture.display.iter().copied().eq(shades().map(shown));
            let last = pictures.find(|picture| {
                assert!(picture.samples == 0 || picture.size != [100, 40] || whole(picture), "{calls} calls");
                assert!(budget.is_some() || picture.samples > 0);
                picture.is_finished
            });
            assert_eq!(last.unwrap().samples, 6);
        }
    }
}

#[test]
fn the_picture_goes_on_from_the_last_copy_of_a_lost_film() {
    let samples = |interval| {
        let (mut live, request) = (Live::new(devices([with_film(16), lasting(9999)])), screen_request(None));
        live.copy_interval = interval;
        Vec::from_iter((0..6).map(|_| live.draw(&request, &Stop::default(), || false).unwrap().samples))
    };
    assert_eq!(samples(Duration::ZERO), [1, 2, 3, 4, 5, 6]);
    assert_eq!(samples(Duration::MAX), [1, 2, 3, 1, 2, 3]);
}

#[test]
fn a_painter_draws_a_picture_again_if_its_pixels_were_lost_on_their_way() {
    for calls in 0..30 {
        let mut painter = Painter::new(devices([with_film(calls), lasting(9999)])).unwrap();
        let mut last = 0;
        for number in 1..=9 {
            painter.start(Request { number, is_cut: true, ..screen_request(None) });
            while painter.pending() > usize::from(number < 9) {
                let picture = painter.collect(Duration::MAX).unwrap().unwrap();
                assert!(picture.display.iter().copied().eq(shades().map(shown)));
                last += 1;
                assert_eq!(picture.number, last);
            }
        }
        assert_eq!(last, 9);
    }
}

#[test]
fn no_frame_waits_for_a_probe() {
    // It would fail, and be dropped, if it were waited for after its first tile.
    let notes = Arc::new(AtomicBool::new(false));
    let noted = notes.clone();
    let devices = Devices {
        notify: Arc::new(move |_| noted.store(true, Relaxed)),
        ..devices([lasting(9999), Fake { is_slow: true, ..lasting(1) }])
    };
    let Request { snapshot, frame, .. } = request(None);
    let mut exposure = Exposure::new(devices, &snapshot, frame).unwrap();
    (0..100).for_each(|_| assert!(exposure.add_samples(&snapshot, frame.camera, 1, &Stop::default()).unwrap()));
    assert_eq!((exposure.tallies()[1].tiles, notes.load(Relaxed)), (1, false));
    assert_whole(&exposure.radiance());
}
