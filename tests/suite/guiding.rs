//! Path guiding may change an image's variance, but not its mean.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use tandem_kernels::frame::Frame;
use tandem_renderer::{DeviceChoice, Devices, Hardware, InstructionSet, MultiDevice, OfflineRender};
use tandem_tiles::StopToken;
use tandem_world::Device;

type Pixels = Vec<[f32; 3]>;

/// A floor lit only indirectly, by a spot light aimed at the ceiling.
fn spot_scene(x: f32, render: &str) -> String {
    format!(
        r#"Scene(camera: (position: (0, 1, 2), look_at: (0, 0, 0), fov: 30), render: (bounces: 4, {render}),
        materials: {{"a": Diffuse(color: (0.6, 0.5, 0.4)), "b": Glass()}},
        nodes: [(shape: Plane, material: "a"), (shape: Quad(size: (8, 8)), material: "a", position: (0, 2, 0)),
            (shape: Sphere(radius: 0.2), material: "b", position: (0, 0.2, 0))],
        lights: [Spot(position: ({x}, 1, 0), direction: (0, 1, 0), intensity: (9, 9, 9), inner: 20, outer: 25)])"#
    )
}

/// Renders `scene` with a guiding field trained on `training_scene`. Also returns the number of training rays.
fn render(device: Device, threads: usize, training_scene: Option<&str>, scene: &str, samples: u32) -> (Pixels, u64) {
    render_with(InstructionSet::detect(), device, threads, training_scene.map(|scene| (scene, 2000)), scene, samples)
}

fn render_with(
    instructions: InstructionSet,
    device: Device,
    threads: usize,
    training: Option<(&str, u32)>,
    scene: &str,
    samples: u32,
) -> (Pixels, u64) {
    render_on(open(instructions, device, threads), training, scene, samples)
}

fn open(instructions: InstructionSet, device: impl Into<DeviceChoice>, threads: usize) -> Devices {
    let hardware = Hardware { threads: NonZeroUsize::new(threads).unwrap(), instructions, ptx: tandem_api::PTX };
    hardware.open(device, Arc::new(|_| {})).unwrap()
}

fn render_on(devices: Devices, training: Option<(&str, u32)>, scene: &str, samples: u32) -> (Pixels, u64) {
    let load =
        |text: &str| tandem_formats::parse(Path::new("a.ron"), text, &Default::default(), &mut Vec::new()).unwrap();
    let mut world = load(scene);
    let size = [32, 24];
    let stop = StopToken::default();
    let frame = Frame::new(world.view(size).camera(), size, world.settings.bounces(), 0);
    let snapshot = world.commit();
    let mut offline = OfflineRender::new(devices, &snapshot, frame).unwrap();
    if let Some((training_scene, expected_samples)) = training {
        offline.train_guiding(&load(training_scene).commit(), frame.camera, expected_samples, || false);
    }
    assert!(offline.add_samples(&snapshot, frame.camera, samples, &stop).unwrap());
    (offline.radiance(), offline.training_rays())
}

fn mean(image: &[[f32; 3]]) -> f32 {
    image.iter().map(|pixel| pixel[0]).sum::<f32>() / image.len() as f32
}

fn squared_error(image: &Pixels, reference: &Pixels) -> f32 {
    image.iter().zip(reference).map(|(a, b)| (a[0] - b[0]).powi(2)).sum()
}

#[test]
fn guiding_reduces_noise_and_is_unbiased_even_if_mistrained() {
    for material in ["Diffuse(", "Principled(", "Principled(coat: 1, coat_roughness: 0.3, sheen: (0.2, 0.2, 0.2), "] {
        let [scene, other] = [1.0, -1.0].map(|x| spot_scene(x, "").replace("Diffuse(", material));
        let on_cpu = |training_scene: Option<&str>, samples| render(Device::Cpu, 2, training_scene, &scene, samples).0;
        let reference = on_cpu(None, 1024);
        let unguided = on_cpu(None, 32);
        let guided = on_cpu(Some(&scene), 32);
        assert!(squared_error(&guided, &reference) < 0.4 * squared_error(&unguided, &reference), "{material}");
        for (training_scene, samples, tolerance) in [(&scene, 256, 0.01), (&other, 1024, 0.02)] {
            let ratio = mean(&on_cpu(Some(training_scene), samples)) / mean(&reference);
            assert!((ratio - 1.0).abs() < tolerance, "{material}: {ratio}");
        }
    }
}

#[test]
fn light_sampling_learns_to_skip_a_hidden_lamp_and_is_unbiased_even_if_mistrained() {
    // The brighter lamp is above the ceiling, or else below it.
    let [scene, other] = [2.5, 1.5].map(|height| {
        let lamp = format!("lights: [Point(position: (0, {height}, 0), intensity: (60, 60, 60)), ");
        spot_scene(1.0, "")
            .replace("lights: [", &lamp)
            .replace("direction: (0, 1, 0)", "direction: (-1, -1, 0)")
            .replace("outer: 25", "outer: 80")
            .replace("Glass()", "Diffuse()")
    });
    let on_cpu = |training: Option<&str>, scene: &str, samples| render(Device::Cpu, 2, training, scene, samples).0;
    let reference = on_cpu(None, &scene, 2048);
    let error = |training| squared_error(&on_cpu(training, &scene, 8), &reference);
    assert!(error(Some(&scene)) < 0.5 * error(None));
    let ratio = mean(&on_cpu(Some(&scene), &other, 512)) / mean(&on_cpu(None, &other, 512));
    assert!((ratio - 1.0).abs() < 0.01, "{ratio}");
}

#[test]
fn fog_is_guided_and_is_unbiased_even_if_mistrained() {
    // Only the fog is seen, and only the ceiling lights it.
    let [scene, other] = [1.0, -1.0].map(|x| {
        spot_scene(x, "")
            .replace(r#""b": Glass()"#, r#""b": Volume(scattering: (1, 1, 1), anisotropy: 0.3)"#)
            .replace(r#"(shape: Plane, material: "a"), "#, "")
            .replace("radius: 0.2", "radius: 0.7")
    });
    let on_cpu = |training_scene: Option<&str>, samples| render(Device::Cpu, 2, training_scene, &scene, samples).0;
    let reference = on_cpu(None, 16_384);
    let error = |training| squared_error(&on_cpu(training, 64), &reference);
    assert!(error(Some(&scene)) < 0.6 * error(None), "{} {}", error(Some(&scene)), error(None));
    for (training_scene, tolerance) in [(&scene, 0.02), (&other, 0.04)] {
        let ratio = mean(&on_cpu(Some(training_scene), 4096)) / mean(&reference);
        assert!((ratio - 1.0).abs() < tolerance, "{ratio}");
    }
}

#[test]
fn a_long_render_trains_in_several_rounds_and_stays_unbiased() {
    let scene = spot_scene(1.0, "").replace("Glass()", "Diffuse()");
    let reference = render(Device::Cpu, 2, Some(&scene), &scene, 2048).0;
    let [(short, short_rays), (long, long_rays)] = [2000, 150_000]
        .map(|expected| render_with(InstructionSet::detect(), Device::Cpu, 2, Some((&scene, expected)), &scene, 256));
    assert!(long_rays > 8 * short_rays, "{long_rays} {short_rays}");
    // One round learns all there is to so simple a scene. The others must keep that.
    assert!(squared_error(&long, &reference) < 1.25 * squared_error(&short, &reference));
    assert!((mean(&long) / mean(&reference) - 1.0).abs() < 0.01);
}

#[test]
fn guiding_does_not_depend_on_the_thread_count() {
    let scene = spot_scene(1.0, "");
    assert!(render(Device::Cpu, 1, Some(&scene), &scene, 4) == render(Device::Cpu, 3, Some(&scene), &scene, 4));
}

#[test]
fn every_instruction_set_gives_the_same_guided_image() {
    let scene = spot_scene(1.0, "").replace("Diffuse(", "Principled(coat: 1, subsurface: 0.5, ");
    let fastest = render(Device::Cpu, 2, Some(&scene), &scene, 64).0;
    for instructions in InstructionSet::supported() {
        let image = render_with(instructions, Device::Cpu, 2, Some((&scene, 2000)), &scene, 64).0;
        // Only the portable code rounds differently, since it does not fuse multiplications and additions.
        let tolerance = if matches!(instructions, InstructionSet::Portable) { 0.02 } else { 1e-5 };
        assert!((mean(&image) / mean(&fastest) - 1.0).abs() <= tolerance, "{}", instructions.name());
    }
}

#[test]
fn training_stops_early_and_disables_guiding_in_easy_scenes() {
    for sky in ["", "sky: Uniform(color: (1, 1, 1)),"] {
        let scene = format!("Scene(camera: (position: (0, 1, 2), look_at: (0, 0, 0)), {sky} nodes: [(shape: Plane)])");
        let (image, rays) = render(Device::Cpu, 2, Some(&scene), &scene, 4);
        assert!(image == render(Device::Cpu, 2, None, &scene, 4).0 && (1..80_000).contains(&rays), "{rays}");
    }
}

#[test]
fn a_static_view_trains_between_frames_unless_guiding_is_off() {
    let folder = tempfile::tempdir().unwrap();
    let size = [128, 96];
    let converge = |render: &str| {
        std::fs::write(folder.path().join("a.ron"), spot_scene(1.0, render)).unwrap();
        let mut scene = tandem::Scene::load(folder.path().join("a.ron")).unwrap();
        let mut renderer =
            tandem::Renderer::new(tandem::Options::new().device(tandem::Device::Cpu).threads(2)).unwrap();
        let frame = tandem::Frame::new(size).target_fps(50.0).samples(4).max_samples(112);
        let mut image = vec![[0.0; 3]; 128 * 96];
        while !renderer
            .render(&mut scene, frame.clone(), tandem::Output::new(size).radiance(&mut image))
            .unwrap()
            .is_finished
        {}
        image
    };
    let noise = |image: &Pixels| squared_error(&image[1..].to_vec(), image);
    let guided = converge("");
    let unguided = converge("guiding: false");
    assert!((mean(&guided) / mean(&unguided) - 1.0).abs() < 0.01 && noise(&guided) < 0.7 * noise(&unguided));
}

#[test]
#[ignore = "needs a CUDA driver"]
fn gpu_guiding_matches_the_cpu() {
    let scene = spot_scene(1.0, "");
    let (on_cpu, _) = render(Device::Cpu, 2, Some(&scene), &scene, 8);
    // Wrapped as for a server, the GPU leaves the training to the host.
    let mut devices = open(InstructionSet::detect(), DeviceChoice { kind: None, gpus: Vec::new() }, 2);
    devices.add(Box::new(MultiDevice::new(open(InstructionSet::detect(), Device::Cuda, 2))));
    let (on_gpu, _) = render_on(devices, Some((&scene, 2000)), &scene, 8);
    let differing = on_cpu.iter().zip(&on_gpu).filter(|(a, b)| (a[0] - b[0]).abs() > 1e-3 * a[0]).count();
    assert!(differing < 8 && mean(&on_gpu) > 0.0, "{differing} pixels differ");
}

#[test]
#[ignore = "needs a CUDA driver"]
fn a_gpu_trains_as_well_as_the_cpu_and_repeats_itself() {
    let scene = spot_scene(1.0, "");
    let (reference, _) = render(Device::Cpu, 2, None, &scene, 1024);
    let (on_cpu, cpu_rays) = render(Device::Cpu, 2, Some(&scene), &scene, 32);
    let [(on_gpu, gpu_rays), (again, _)] = [(); 2].map(|()| render(Device::Cuda, 2, Some(&scene), &scene, 32));
    assert!(on_gpu == again);
    let error_ratio = squared_error(&on_gpu, &reference) / squared_error(&on_cpu, &reference);
    assert!(error_ratio < 1.3, "{error_ratio}");
    assert!(gpu_rays != cpu_rays && gpu_rays.abs_diff(cpu_rays) < cpu_rays / 20, "{gpu_rays} and {cpu_rays} rays");
}
