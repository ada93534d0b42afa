//! A guide may change a picture's noise, and nothing else.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use tandem_kernels::frame::Frame;
use tandem_renderer::{Exposure, Hardware, InstructionSet};
use tandem_tiles::Stop;
use tandem_world::{Device, World};

type Picture = Vec<[f32; 3]>;

/// A floor, lit only by the patch that a spot makes on the ceiling.
fn patch_at(x: f32, render: &str) -> String {
    format!(
        r#"Scene(camera: (position: (0, 1, 2), look_at: (0, 0, 0), fov: 30), render: (bounces: 4, {render}),
        materials: {{"a": Diffuse(color: (0.6, 0.5, 0.4)), "b": Glass()}},
        nodes: [(shape: Plane, material: "a"), (shape: Quad(size: (8, 8)), material: "a", position: (0, 2, 0)),
            (shape: Sphere(radius: 0.2), material: "b", position: (0, 0.2, 0))],
        lights: [Spot(position: ({x}, 1, 0), direction: (0, 1, 0), intensity: (9, 9, 9), inner: 20, outer: 25)])"#
    )
}

/// Of `scene`, with a guide that was learnt from `teacher`; and the rays that this took.
fn draw(device: Device, threads: usize, teacher: Option<&str>, scene: &str, samples: u32) -> (Picture, u64) {
    let ptx = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));
    let hardware =
        Hardware { threads: NonZeroUsize::new(threads).unwrap(), instructions: InstructionSet::detect(), ptx };
    let load = |text: &str| World::parse(Path::new("a.ron"), text, &mut Vec::new()).unwrap();
    let (mut world, size, stop) = (load(scene), [32, 24], Stop::default());
    let (frame, snapshot) = (Frame::new(world.view(size).camera(), size, world.settings.bounces, 0), world.commit());
    let mut exposure = Exposure::new(hardware.open(device, Arc::new(|_| {})).unwrap(), &snapshot, frame).unwrap();
    if let Some(teacher) = teacher {
        exposure.learn(&load(teacher).commit(), frame.camera, 2000, || false);
    }
    assert!(exposure.add_samples(&snapshot, frame.camera, samples, &stop).unwrap());
    (exposure.radiance(), exposure.survey_rays())
}

fn mean(picture: &[[f32; 3]]) -> f32 {
    picture.iter().map(|pixel| pixel[0]).sum::<f32>() / picture.len() as f32
}

fn squared_error(picture: &Picture, truth: &Picture) -> f32 {
    picture.iter().zip(truth).map(|(a, b)| (a[0] - b[0]).powi(2)).sum()
}

#[test]
fn a_guide_takes_noise_away_and_even_a_wrong_one_keeps_the_mean() {
    let (scene, other) = (patch_at(1.0, ""), patch_at(-1.0, ""));
    let on_cpu = |teacher: Option<&str>, samples| draw(Device::Cpu, 2, teacher, &scene, samples).0;
    let truth = on_cpu(None, 1024);
    let (plain, guided) = (on_cpu(None, 32), on_cpu(Some(&scene), 32));
    assert!(squared_error(&guided, &truth) < 0.4 * squared_error(&plain, &truth));
    for (teacher, samples, tolerance) in [(&scene, 256, 0.01), (&other, 1024, 0.02)] {
        let ratio = mean(&on_cpu(Some(teacher), samples)) / mean(&truth);
        assert!((ratio - 1.0).abs() < tolerance, "{ratio}");
    }
}

#[test]
fn a_guide_does_not_depend_on_the_threads() {
    let scene = patch_at(1.0, "");
    assert!(draw(Device::Cpu, 1, Some(&scene), &scene, 4) == draw(Device::Cpu, 3, Some(&scene), &scene, 4));
}

#[test]
fn where_there_is_little_to_learn_the_survey_ends_early_and_nothing_is_guided() {
    for sky in ["", "sky: Uniform(color: (1, 1, 1)),"] {
        let scene = format!("Scene(camera: (position: (0, 1, 2), look_at: (0, 0, 0)), {sky} nodes: [(shape: Plane)])");
        let (picture, rays) = draw(Device::Cpu, 2, Some(&scene), &scene, 4);
        assert!(picture == draw(Device::Cpu, 2, None, &scene, 4).0 && (1..80_000).contains(&rays), "{rays}");
    }
}

#[test]
fn a_still_view_learns_a_guide_between_its_frames_unless_the_scene_says_not_to() {
    let (folder, size) = (tempfile::tempdir().unwrap(), [128, 96]);
    let finish = |render: &str| {
        std::fs::write(folder.path().join("a.ron"), patch_at(1.0, render)).unwrap();
        let mut scene = tandem::Scene::load(folder.path().join("a.ron")).unwrap();
        let mut renderer =
            tandem::Renderer::new(tandem::Options::new().device(tandem::Device::Cpu).threads(2)).unwrap();
        let (frame, mut picture) =
            (tandem::Frame::new(size).target_fps(50.0).samples(4).max_samples(112), vec![[0.0; 3]; 128 * 96]);
        while !renderer
            .render(&mut scene, frame.clone(), tandem::Output::new(size).radiance(&mut picture))
            .unwrap()
            .is_finished
        {}
        picture
    };
    let roughness = |picture: &Picture| squared_error(&picture[1..].to_vec(), picture);
    let (guided, plain) = (finish(""), finish("guiding: false"));
    assert!((mean(&guided) / mean(&plain) - 1.0).abs() < 0.01 && roughness(&guided) < 0.7 * roughness(&plain));
}

#[test]
#[ignore = "needs a CUDA driver"]
fn a_gpu_follows_the_guide_as_the_cpu_does() {
    let scene = patch_at(1.0, "");
    let [on_cpu, on_gpu] = [Device::Cpu, Device::Cuda].map(|it| draw(it, 2, Some(&scene), &scene, 8).0);
    let differing = on_cpu.iter().zip(&on_gpu).filter(|(a, b)| (a[0] - b[0]).abs() > 1e-3 * a[0]).count();
    assert!(differing < 8 && mean(&on_gpu) > 0.0, "{differing} pixels differ");
}
