//! An offline image whose film is on a GPU.

use super::fake::{FakeTracer, failing_after};
use super::{assert_complete, devices, request, with_film};
use crate::*;
use std::time::Duration;
use tandem_tiles::StopToken;

const SAMPLES: u32 = 6;

/// The radiance, unless there is none, and the sample count after each batch or loss.
fn render(
    tracers: Vec<FakeTracer>,
    settings: &PostSettings,
    backup_interval: Duration,
) -> (Option<Vec<[f32; 3]>>, Vec<u32>) {
    let FrameRequest { snapshot, frame, .. } = request(None);
    let mut render = OfflineRender::new(devices(tracers), &snapshot, frame).unwrap();
    let outputs = Outputs { display: true, aovs: AovSet { radiance: true, ..AovSet::default() } };
    render.configure(settings.clone(), outputs).unwrap();
    render.backup_interval = backup_interval;
    render.allow_device_film();
    let mut counts = Vec::new();
    loop {
        let is_done = if render.samples() < SAMPLES {
            let added = render.add_samples(&snapshot, frame.camera, 1, &StopToken::default());
            counts.push(render.samples());
            added.is_err()
        } else {
            let is_lost = matches!(render.leave_device(false), Ok(FilmFate::Lost));
            counts.extend(is_lost.then(|| render.samples()));
            !is_lost
        };
        if is_done {
            return ((!render.is_blank()).then(|| render.post_process(None).unwrap().radiance), counts);
        }
    }
}

#[test]
fn the_image_is_right_whenever_its_film_is_lost() {
    let with_passes = PostSettings { auto_exposure: true, ..PostSettings::default() };
    for settings in [PostSettings::default(), with_passes] {
        for interval in [Duration::ZERO, Duration::MAX] {
            for calls in 0..50 {
                let tracers = vec![with_film(calls), with_film(2 * calls), failing_after(9999)];
                let (radiance, counts) = render(tracers, &settings, interval);
                assert_complete(&radiance.unwrap());
                assert_eq!(counts.last(), Some(&SAMPLES));
                if let (Some(radiance), _) = render(vec![with_film(calls)], &settings, interval) {
                    assert_complete(&radiance);
                }
            }
        }
    }
}

#[test]
fn a_lost_film_goes_back_to_its_last_backup() {
    // The sample count straight after the loss, for each moment of it.
    let resumed_from = |interval| {
        let counts = |calls| render(vec![with_film(calls), failing_after(9999)], &PostSettings::default(), interval).1;
        let after_loss = |counts: Vec<u32>| counts.windows(2).find(|pair| pair[1] <= pair[0]).map(|pair| pair[1]);
        Vec::from_iter((0..50).map(counts).filter_map(after_loss))
    };
    // The film moves to the GPU after the first sample.
    assert_eq!(resumed_from(Duration::MAX).into_iter().max(), Some(1));
    assert_eq!(resumed_from(Duration::ZERO).into_iter().max(), Some(SAMPLES - 1));
}
