//! Tests of the frame loop, using fake tracers.

mod fake;
mod offline_film;

use crate::device::MAX_BATCH_SAMPLES;
use crate::film::HostFilm;
use crate::interactive::InteractiveRender;
use crate::*;
use fake::{FakeTracer, failing_after, shade_of, tone_mapped};
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use tandem_kernels::frame::Frame;
use tandem_tiles::{StopToken, Tracer};
use tandem_world::World;

fn with_film(calls: u32) -> FakeTracer {
    FakeTracer { film: Some(HostFilm::new(&devices([]).host_context)), ..failing_after(calls) }
}

fn devices(fakes: impl IntoIterator<Item = FakeTracer>) -> Devices {
    let tracers = fakes.into_iter().map(|fake| Box::new(fake) as Box<dyn Tracer>).collect();
    let committer = Committer::new(NonZeroUsize::MIN, false).unwrap();
    let host_context = HostContext { pool: committer.pool.clone(), instructions: crate::InstructionSet::Portable };
    Devices {
        host_context,
        tracers,
        notify: Arc::new(|_| {}),
        committer,
        waits_for_servers: false,
        waits_for_gpus: false,
    }
}

/// A request for 7 by 3 tiles, with partial tiles at the edges.
fn request(budget: Option<Duration>) -> FrameRequest {
    let mut world = World::default();
    FrameRequest {
        number: 0,
        frame: Frame::new(world.view([1, 1]).camera(), [100, 40], 0, 0),
        snapshot: world.commit(),
        commit_time: Duration::ZERO,
        aovs: AovSet { radiance: true, depth: true, gbuffer: false },
        pacing: FramePacing {
            budget,
            samples: None,
            max_samples: 2,
            max_time: None,
            is_guided: true,
            is_interruptible: false,
        },
        is_cut: false,
        post_settings: Default::default(),
    }
}

/// An offline render whose tracers fail after `lifetimes` calls, and a closure that adds samples to it.
fn offline_render(
    lifetimes: &[u32],
) -> (OfflineRender, impl Fn(&mut OfflineRender, u32, &StopToken) -> Result<bool, Error> + use<>) {
    let FrameRequest { snapshot, frame, .. } = request(None);
    let render = OfflineRender::new(devices(lifetimes.iter().copied().map(failing_after)), &snapshot, frame).unwrap();
    (render, move |render, samples, stop| render.add_samples(&snapshot, frame.camera, samples, stop))
}

fn expected_shades() -> impl Iterator<Item = f32> {
    (0..100 * 40).map(|index| shade_of(index / 100 / 16 * 7 + index % 100 / 16))
}

fn assert_complete(radiance: &[[f32; 3]]) {
    assert!(radiance.iter().copied().eq(expected_shades().map(|shade| [shade; 3])));
}

#[test]
fn tiles_of_a_failed_tracer_are_reassigned() {
    for lifetimes in [[0, 99, 99], [99, 2, 2], [1, 2, 99]] {
        let (mut render, add) = offline_render(&lifetimes);
        assert!(add(&mut render, 5 * MAX_BATCH_SAMPLES, &StopToken::default()).unwrap());
        assert_eq!(render.device_stats().iter().map(|stats| stats.tiles).sum::<u64>(), 5 * 21);
        assert_complete(&render.radiance());
    }
}

#[test]
fn losing_the_last_tracer_is_an_error() {
    let (mut render, add) = offline_render(&[1, 2]);
    assert_eq!(
        add(&mut render, 9 * MAX_BATCH_SAMPLES, &StopToken::default()).unwrap_err().to_string(),
        "fake: it broke"
    );
}

#[test]
fn a_stopped_frame_leaves_every_tile_correctly_normalized() {
    let (mut render, add) = offline_render(&[99, 99]);
    let stop = StopToken::default();
    assert!(add(&mut render, 3, &stop).unwrap());
    stop.request();
    assert!(!add(&mut render, 5, &stop).unwrap());
    assert_eq!(render.samples(), 3);
    assert_complete(&render.radiance());
}

#[test]
fn a_static_view_is_refined_in_time_slices_over_its_preview() {
    let mut interactive = InteractiveRender::new(devices([failing_after(999)]));
    let request = request(Some(Duration::from_nanos(1)));
    let mut render_frame =
        |request: &FrameRequest| interactive.render(request, &StopToken::default(), || false).unwrap();
    let preview = render_frame(&request);
    assert_eq!((preview.size, preview.full_size, preview.is_new), ([17, 7], [100, 40], true));
    let slices: Vec<_> = (0..43).map(|_| render_frame(&request)).collect();
    assert_eq!(
        (slices[0].size, slices[0].radiance[3999], slices[0].depth[3999]),
        ([100, 40], [shade_of(1); 3], shade_of(1))
    );
    let progress = [19, 20, 40, 41, 42]
        .map(|index| (slices[index].samples, slices[index].is_finished, slices[index].device_stats[0].tiles));
    assert_eq!(progress, [(0, false, 1), (1, false, 1), (1, false, 1), (2, true, 1), (2, true, 0)]);
    assert_complete(&slices[42].radiance);
    assert_eq!(render_frame(&FrameRequest { is_cut: true, ..request }).size, [17, 7]);
}

#[test]
fn a_session_returns_frames_in_order_and_bounds_its_queue() {
    let mut session = InteractiveSession::new(devices([failing_after(9999)]), None).unwrap();
    let with_width = |width| FrameRequest { frame: Frame { width, ..request(None).frame }, ..request(None) };
    let receive = |session: &mut InteractiveSession| session.receive(Duration::MAX).map(|image| image.unwrap().size[0]);
    session.submit(with_width(1));
    for width in 2..50 {
        session.submit(with_width(width));
        assert_eq!(receive(&mut session), Some(width - 1));
    }
    for width in 50..=500 {
        session.submit(with_width(width));
    }
    let widths: Vec<_> = std::iter::from_fn(|| receive(&mut session)).collect();
    assert!(widths.len() <= 4 && widths.is_sorted() && widths.last() == Some(&500), "{widths:?}");
}

#[test]
fn only_a_request_for_another_view_interrupts_a_frame() {
    for is_other_view in [false, true] {
        let (sender, stops) = mpsc::channel();
        let (release, released) = mpsc::channel();
        let tracer = FakeTracer { gate: Some((sender, released)), ..failing_after(9999) };
        let mut session = InteractiveSession::new(devices([tracer]), None).unwrap();
        let first = display_request(None);
        let first = FrameRequest { pacing: FramePacing { is_interruptible: true, ..first.pacing }, ..first };
        session.submit(first.clone());
        let stop: StopToken = stops.recv().unwrap();
        session.submit(FrameRequest { is_cut: is_other_view, ..first });
        let was_stopped = stop.is_requested();
        drop::<mpsc::Sender<()>>(release);
        assert_eq!(was_stopped, is_other_view);
        let last = std::iter::from_fn(|| session.receive(Duration::MAX)).last().unwrap().unwrap();
        assert!(last.display.iter().copied().eq(expected_shades().map(tone_mapped)));
    }
}

/// A request without AOVs, as the window makes.
fn display_request(budget: Option<Duration>) -> FrameRequest {
    let request = request(budget);
    FrameRequest { aovs: AovSet::default(), pacing: FramePacing { max_samples: 6, ..request.pacing }, ..request }
}

#[test]
fn rendering_recovers_from_a_film_lost_at_any_call() {
    for (calls, budget) in (0..60).flat_map(|calls| [(calls, None), (calls, Some(Duration::from_nanos(1)))]) {
        for interval in [Duration::ZERO, Duration::MAX] {
            let mut interactive =
                InteractiveRender::new(devices([with_film(calls), with_film(2 * calls), failing_after(9999)]));
            let request = display_request(budget);
            interactive.backup_interval = interval;
            let mut images =
                std::iter::repeat_with(|| interactive.render(&request, &StopToken::default(), || false).unwrap());
            let is_complete =
                |image: &DisplayImage| image.display.iter().copied().eq(expected_shades().map(tone_mapped));
            let last = images.find(|image| {
                assert!(image.samples == 0 || image.size != [100, 40] || is_complete(image), "{calls} calls");
                assert!(budget.is_some() || image.samples > 0);
                image.is_finished
            });
            assert_eq!(last.unwrap().samples, 6);
        }
    }
}

#[test]
fn a_lost_film_resumes_from_its_last_backup() {
    let samples = |interval| {
        let mut interactive = InteractiveRender::new(devices([with_film(16), failing_after(9999)]));
        let request = display_request(None);
        interactive.backup_interval = interval;
        Vec::from_iter((0..6).map(|_| interactive.render(&request, &StopToken::default(), || false).unwrap().samples))
    };
    assert_eq!(samples(Duration::ZERO), [1, 2, 3, 4, 5, 6]);
    assert_eq!(samples(Duration::MAX), [1, 2, 3, 1, 2, 3]);
}

#[test]
fn a_session_renders_a_frame_again_if_its_readback_fails() {
    for calls in 0..30 {
        let mut session = InteractiveSession::new(devices([with_film(calls), failing_after(9999)]), None).unwrap();
        let mut last = 0;
        for number in 1..=9 {
            session.submit(FrameRequest { number, is_cut: true, ..display_request(None) });
            while session.pending() > usize::from(number < 9) {
                let image = session.receive(Duration::MAX).unwrap().unwrap();
                assert!(image.display.iter().copied().eq(expected_shades().map(tone_mapped)));
                last += 1;
                assert_eq!(image.number, last);
            }
        }
        assert_eq!(last, 9);
    }
}

#[test]
fn no_frame_waits_for_a_calibration_job() {
    // The slow tracer fails, with a warning, if it is waited for again after its first tile.
    let has_warned = Arc::new(AtomicBool::new(false));
    let warned = has_warned.clone();
    let devices = Devices {
        notify: Arc::new(move |_| warned.store(true, Relaxed)),
        ..devices([failing_after(9999), FakeTracer { is_slow: true, ..failing_after(1) }])
    };
    let FrameRequest { snapshot, frame, .. } = request(None);
    let mut render = OfflineRender::new(devices, &snapshot, frame).unwrap();
    for _ in 0..100 {
        assert!(render.add_samples(&snapshot, frame.camera, 1, &StopToken::default()).unwrap());
    }
    assert_eq!((render.device_stats()[1].tiles, has_warned.load(Relaxed)), (1, false));
    assert_complete(&render.radiance());
}

#[test]
fn others_render_while_a_gpu_compiles_unless_it_was_asked_for() {
    let FrameRequest { snapshot, frame, .. } = request(None);
    for waits_for_gpus in [false, true] {
        let gpu = FakeTracer { cold_calls: 5, ..failing_after(9999) };
        let devices = Devices { waits_for_gpus, ..devices([gpu, failing_after(9999)]) };
        let mut render = OfflineRender::new(devices, &snapshot, frame).unwrap();
        let gpu_has_rendered = [(); 6].map(|()| {
            assert!(render.add_samples(&snapshot, frame.camera, 1, &StopToken::default()).unwrap());
            assert_complete(&render.radiance());
            render.device_stats()[0].tiles > 0
        });
        assert_eq!((gpu_has_rendered[0], gpu_has_rendered[5]), (waits_for_gpus, true));
    }
}

#[test]
fn a_stop_does_not_wait_for_the_compiler() {
    let FrameRequest { snapshot, frame, .. } = request(None);
    let gpu = FakeTracer { cold_calls: u32::MAX, ..failing_after(9999) };
    let mut render = OfflineRender::new(devices([gpu]), &snapshot, frame).unwrap();
    let stop = StopToken::default();
    stop.request();
    assert!(!render.add_samples(&snapshot, frame.camera, 1, &stop).unwrap());
}

#[test]
fn a_gpu_takes_over_as_soon_as_it_has_compiled() {
    let FrameRequest { snapshot, frame, .. } = request(None);
    let gpu = FakeTracer { cold_calls: 5, ..failing_after(9999) };
    let mut render = OfflineRender::new(devices([gpu, failing_after(9999)]), &snapshot, frame).unwrap();
    while render.device_stats()[0].tiles == 0 {
        assert!(render.add_samples(&snapshot, frame.camera, 1, &StopToken::default()).unwrap());
    }
    assert!(render.device_stats()[1].tiles > frame.tile_count().into());
    assert_eq!(render.device_stats()[0].tiles, u64::from(frame.tile_count()) - 1);
}
