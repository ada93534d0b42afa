//! Interactive frames, through the library API.

use super::{CORNER, squared_error};
use crate::common::mean;
use tandem::*;

const SIZE: [u32; 2] = [64, 48];
const PIXELS: usize = 64 * 48;

struct Viewport {
    scene: Scene,
    renderer: Renderer,
    ticks: u32,
}

impl Viewport {
    fn new(scene: &str, device: Device) -> Self {
        let renderer = Renderer::new(Options::new().device(device).threads(2)).unwrap();
        Self { scene: Scene::parse(scene, "a.ron").unwrap(), renderer, ticks: 0 }
    }

    fn render(&mut self, frame: Frame) -> Vec<[f32; 3]> {
        let mut pixels = vec![[0.0; 3]; PIXELS];
        self.renderer.render(&mut self.scene, frame, Output::new(SIZE).radiance(&mut pixels)).unwrap();
        pixels
    }

    fn reference(&mut self) -> Vec<[f32; 3]> {
        let mut pixels = vec![[0.0; 3]; PIXELS];
        let frame = Frame::new(SIZE).samples(512).seed(99);
        let mut renderer = Renderer::new(Options::new().device(Device::Cpu).threads(2)).unwrap();
        renderer.render(&mut self.scene, frame, Output::new(SIZE).radiance(&mut pixels)).unwrap();
        pixels
    }

    fn move_camera(&mut self) {
        self.ticks += 1;
        let position = [2.0 - 0.02 * self.ticks as f32, 1.5, 3.0];
        self.scene.set_camera(Camera::look_at(position, [0.0, 0.4, 0.0]).fov(30.0)).unwrap();
    }

    fn move_node(&mut self, name: &str, offset: [f32; 3]) {
        let node = self.scene.find_node(name).unwrap();
        self.scene.set_transform(node, self.scene.transform(node).unwrap().moved(offset)).unwrap();
    }

    /// Renders `frames` frames, calling `change` before each, and returns the last.
    fn play(&mut self, frames: u32, frame: &Frame, change: impl Fn(&mut Self)) -> Vec<[f32; 3]> {
        let mut last = Vec::new();
        for _ in 0..frames {
            change(self);
            last = self.render(frame.clone());
        }
        last
    }
}

fn denoised() -> Frame {
    Frame::new(SIZE).denoise(true)
}

#[test]
fn temporal_accumulation_survives_camera_and_object_motion() {
    let roll = |viewport: &mut Viewport| viewport.move_node("ball", [0.02, 0.0, 0.0]);
    for (ball, change) in [
        ("Diffuse(texture: \"checks\")", roll as fn(&mut Viewport)),
        ("Diffuse()", Viewport::move_camera),
        ("Mirror()", Viewport::move_camera),
        ("Glass()", Viewport::move_camera),
    ] {
        let mut viewport = Viewport::new(
            &CORNER.replace("Diffuse()", ball).replace("2.5, 0.5", "9.5, 0.5").replace("(2, 2))", "(9, 9))"),
            Device::Cpu,
        );
        let image = viewport.play(16, &denoised(), change);
        let reference = viewport.reference();
        let [no_history, plain] = [denoised().cut(), Frame::new(SIZE).samples(4)]
            .map(|frame| squared_error(&viewport.render(frame), &reference));
        let error = squared_error(&image, &reference);
        let brightness = mean(&image) / mean(&reference);
        assert!(
            error < 0.7 * no_history && error < 0.5 * plain && (brightness - 1.0).abs() < 0.03,
            "{ball}: {error}, {no_history}, {plain}, {brightness}"
        );
    }
}

#[test]
fn a_deformation_has_the_motion_vectors_of_the_same_rigid_motion() {
    let scene = r#"Scene(camera: (position: (0, 3, 0), look_at: (0, 0, 0)), sky: Uniform(color: (1, 1, 1)),
        nodes: [(name: "sheet", shape: Quad(size: (1.5, 1.5)), MOTION)])"#;
    // Over this time and width, the wave moves the whole sheet by 3 units a second.
    let wave = "deform: [Wave(amplitude: (477.465, 0, 0), direction: (0, -1, 0), wavelength: 1000, period: 1000)]";
    let keys = "animation: (keys: [(time: 0, position: (0, 0, 0)), (time: 1, position: (-3, 0, 0))])";
    let [deformed, moved] = [wave, keys].map(|motion| {
        Viewport::new(&scene.replace("MOTION", motion), Device::Cpu).play(8, &denoised(), |viewport| {
            viewport.ticks += 1;
            viewport.scene.set_time(f64::from(viewport.ticks) / 30.0).unwrap();
        })
    });
    assert!(squared_error(&deformed, &moved) < 1e-7, "{}", squared_error(&deformed, &moved));
}

#[test]
fn a_light_that_is_switched_off_is_gone_within_eight_frames() {
    let scene = CORNER.replace("nodes:", "sky: Uniform(color: (0.1, 0.1, 0.1)), nodes:");
    // Either hide the light, or move it behind a wall so that the scene's total light power does not change.
    let hide =
        |viewport: &mut Viewport| viewport.scene.set_visible(viewport.scene.find_node("lamp").unwrap(), false).unwrap();
    for switch in [hide as fn(&mut Viewport), |viewport| viewport.move_node("lamp", [-9.0, 0.0, 0.0])] {
        for frame in [denoised(), Frame::new(SIZE).mode(Mode::Cached)] {
            let mut viewport = Viewport::new(&scene, Device::Cpu);
            let lit = mean(&viewport.play(30, &frame, Viewport::move_camera));
            switch(&mut viewport);
            let after = mean(&viewport.play(8, &frame, Viewport::move_camera));
            let dark = mean(&viewport.reference());
            assert!(lit > 5.0 * dark && (after - dark).abs() < 0.02 * (lit - dark), "{lit}, {after}, {dark}");
        }
    }
}

#[test]
fn a_moving_spot_leaves_no_trail() {
    let scene = r#"Scene(camera: (position: (0, 5, 0), look_at: (0, 0, 0)), sky: Uniform(color: (0.05, 0.05, 0.05)), nodes: [(shape: Plane),
        (name: "spot", position: (-1.5, 1, 0), lights: [Spot(position: (0, 0, 0), direction: (0, -1, 0), intensity: (3, 3, 3), outer: 25)])])"#;
    let mut viewport = Viewport::new(scene, Device::Cpu);
    let image = viewport.play(12, &denoised(), |viewport| viewport.move_node("spot", [0.2, 0.0, 0.0]));
    let reference = viewport.reference();
    let behind = |image: &[[f32; 3]]| mean(&image[24 * 64 + 16..24 * 64 + 35]);
    assert!((behind(&image) - behind(&reference)).abs() < 0.01 && (mean(&image) / mean(&reference) - 1.0).abs() < 0.05);
}

#[test]
fn the_denoiser_fades_out_and_upscales() {
    let mut viewport = Viewport::new(CORNER, Device::Cpu);
    let frame = Frame::new(SIZE).samples(128);
    let faded = viewport.play(4, &frame.clone().denoise(true), |_| {});
    let reference = viewport.reference();
    let plain = viewport.play(4, &frame, |_| {});
    assert!((squared_error(&faded, &reference) / squared_error(&plain, &reference) - 1.0).abs() < 0.3);
    // An impossible frame budget renders at a sixth of the width. Without upscaling, pixels would repeat in runs of
    // six.
    let upscaled = viewport.play(3, &denoised().target_fps(1e5), Viewport::move_camera);
    assert!(upscaled[24 * 64..25 * 64].chunk_by(|a, b| a == b).count() > 20);
}

/// 300 small area lights over a floor. Half of them are children of the node "moving".
fn many_lights() -> String {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut half = || {
        let mut light = |_| {
            let [x, y, z, tilt, yaw] = [(); 5].map(|()| rng.f32());
            let position = (8.0 * x - 4.0, 1.5 + y, 8.0 * z - 4.0);
            let rotation = (90.0 + 180.0 * tilt, 360.0 * yaw, 0);
            format!(
                r#"(shape: Quad(size: (0.05, 0.05)), material: "lamp", position: {position:?}, rotation: {rotation:?}),"#
            )
        };
        String::from_iter((0..150).map(&mut light))
    };
    format!(
        r#"Scene(camera: (position: (0, 1, 2), look_at: (0, 0, 1)), render: (bounces: 1), materials: {{"lamp": Emissive(radiance: (99, 99, 99))}},
        nodes: [(shape: Plane), (shape: Sphere(radius: 0.1), position: (0, 0.1, 1)), {} (name: "moving", children: [{}])],
        lights: [Sun(direction: (1, -1, 0), irradiance: (0.1, 0.1, 0.1))])"#,
        half(),
        half()
    )
}

fn move_lights(viewport: &mut Viewport) {
    viewport.move_node("moving", [0.01, 0.0, 0.0]);
}

#[test]
fn restir_lowers_the_error_and_keeps_the_mean() {
    let mut viewport = Viewport::new(&many_lights(), Device::Cpu);
    let frame = Frame::new(SIZE).resampling(true);
    let mut sum = 0.0;
    let image = viewport.play(10, &frame, move_lights);
    let reference = viewport.reference();
    for seed in 0..100 {
        sum += mean(&viewport.render(frame.clone().seed(seed))) / 100.0;
    }
    let gain = squared_error(&viewport.render(Frame::new(SIZE)), &reference) / squared_error(&image, &reference);
    assert!(gain > 1.5 && (sum / mean(&reference) - 1.0).abs() < 0.015, "{gain}, {}", sum / mean(&reference));
}

#[test]
#[ignore = "needs a CUDA driver"]
fn restir_leaves_no_seam_between_devices() {
    let mut viewport = Viewport::new(&many_lights(), Device::Hybrid);
    let frame = Frame::new(SIZE).resampling(true);
    let reference = viewport.reference();
    let mut sums = vec![[0.0; 3]; PIXELS];
    let mut tiles = [0; 2];
    for seed in 0..64 {
        let mut pixels = vec![[0.0; 3]; PIXELS];
        let stats = viewport
            .renderer
            .render(&mut viewport.scene, frame.clone().seed(seed), Output::new(SIZE).radiance(&mut pixels))
            .unwrap();
        tiles = [0, 1].map(|device| tiles[device] + stats.devices[device].tiles);
        for (sum, pixel) in sums.iter_mut().zip(pixels) {
            sum[0] += pixel[0] / 64.0;
        }
    }
    // A seam between devices would follow tile edges.
    let edges = |image: &[[f32; 3]], offsets: [usize; 2]| {
        mean(&Vec::from_iter(
            (0..PIXELS)
                .filter(|pixel| offsets.contains(&(pixel % 16)) || offsets.contains(&(pixel / 64 % 16)))
                .map(|pixel| image[pixel]),
        ))
    };
    let [border, inner] = [[0, 15], [7, 8]].map(|offsets| edges(&sums, offsets) / edges(&reference, offsets));
    assert!(tiles.iter().all(|&tiles| tiles > 0) && (border - inner).abs() < 0.02, "{tiles:?}: {border}, {inner}");
}

#[test]
#[ignore = "needs a CUDA driver"]
fn gpu_post_processing_matches_the_cpu() {
    let film = Film::new()
        .glow(0.1)
        .auto_exposure(true)
        .tone(Tone::Agx)
        .lut(&Lut::load("scenes/gallery/data/warm.cube").unwrap());
    let thin_lens = CORNER.replace("fov: 30", "fov: 30, aperture: 0.1").replace("Diffuse()", "Glass()");
    for (scene, frame) in [
        (&thin_lens, Frame::new(SIZE).real_time(true).film(film)),
        (&thin_lens, Frame::new(SIZE).real_time(true).target_fps(1e5)),
        (&thin_lens, Frame::new(SIZE).discs(true).transparent(true).filter(Filter::BlackmanHarris)),
        (&thin_lens, Frame::new(SIZE).mode(Mode::Cached)),
        (&many_lights().replace("moving", "ball"), Frame::new(SIZE).resampling(true)),
    ] {
        let [on_cpu, on_gpu] = [Device::Cpu, Device::Cuda].map(|device| {
            let mut viewport = Viewport::new(scene, device);
            let mut pixels = vec![0; 4 * PIXELS];
            for _ in 0..3 {
                viewport.move_node("ball", [0.02, 0.0, 0.0]);
                viewport
                    .renderer
                    .render(&mut viewport.scene, frame.clone(), Output::new(SIZE).rgba(&mut pixels))
                    .unwrap();
            }
            pixels
        });
        let differing = on_cpu.iter().zip(&on_gpu).filter(|(a, b)| a.abs_diff(**b) > 2).count();
        assert!(
            differing < PIXELS / 20 && on_gpu.iter().any(|value| (50..200).contains(value)),
            "{frame:?}: {differing}"
        );
    }
}
