use super::common::mean;
use super::{CORNER, squared_error};
use tandem::*;

const SIZE: [u32; 2] = [64, 48];
const PIXELS: usize = 64 * 48;

struct Screen {
    scene: Scene,
    renderer: Renderer,
    ticks: u32,
}

impl Screen {
    fn of(scene: &str, device: Device) -> Self {
        let renderer = Renderer::new(Options::new().device(device).threads(2)).unwrap();
        Self { scene: Scene::parse(scene, "a.ron").unwrap(), renderer, ticks: 0 }
    }

    fn draw(&mut self, frame: Frame) -> Vec<[f32; 3]> {
        let mut pixels = vec![[0.0; 3]; PIXELS];
        self.renderer.render(&mut self.scene, frame, Output::new(SIZE).radiance(&mut pixels)).unwrap();
        pixels
    }

    fn truth(&mut self) -> Vec<[f32; 3]> {
        let (mut pixels, frame) = (vec![[0.0; 3]; PIXELS], Frame::new(SIZE).samples(512).seed(99));
        let mut renderer = Renderer::new(Options::new().device(Device::Cpu).threads(2)).unwrap();
        renderer.render(&mut self.scene, frame, Output::new(SIZE).radiance(&mut pixels)).unwrap();
        pixels
    }

    fn step_aside(&mut self) {
        self.ticks += 1;
        let position = [2.0 - 0.02 * self.ticks as f32, 1.5, 3.0];
        self.scene.set_camera(Camera::look_at(position, [0.0, 0.4, 0.0]).fov(30.0)).unwrap();
    }

    fn slide(&mut self, name: &str, by: [f32; 3]) {
        let node = self.scene.find_node(name).unwrap();
        self.scene.set_transform(node, self.scene.transform(node).unwrap().moved(by)).unwrap();
    }

    /// The last of so many frames, each after a change.
    fn play(&mut self, frames: u32, frame: &Frame, change: impl Fn(&mut Self)) -> Vec<[f32; 3]> {
        (0..frames).fold(Vec::new(), |_, _| {
            change(self);
            self.draw(frame.clone())
        })
    }
}

fn denoised() -> Frame {
    Frame::new(SIZE).denoise(true)
}

#[test]
fn frames_build_on_each_other_while_the_camera_or_a_node_moves() {
    let roll = |screen: &mut Screen| screen.slide("ball", [0.02, 0.0, 0.0]);
    for (ball, change) in [
        ("Diffuse(texture: \"checks\")", roll as fn(&mut Screen)),
        ("Diffuse()", Screen::step_aside),
        ("Mirror()", Screen::step_aside),
        ("Glass()", Screen::step_aside),
    ] {
        let mut screen = Screen::of(
            &CORNER.replace("Diffuse()", ball).replace("2.5, 0.5", "9.5, 0.5").replace("(2, 2))", "(9, 9))"),
            Device::Cpu,
        );
        let (picture, truth) = (screen.play(16, &denoised(), change), screen.truth());
        let [alone, plain] =
            [denoised().cut(), Frame::new(SIZE).samples(4)].map(|frame| squared_error(&screen.draw(frame), &truth));
        let (error, brightness) = (squared_error(&picture, &truth), mean(&picture) / mean(&truth));
        assert!(
            error < 0.7 * alone && error < 0.5 * plain && (brightness - 1.0).abs() < 0.03,
            "{ball}: {error}, {alone}, {plain}, {brightness}"
        );
    }
}

#[test]
fn a_light_that_is_switched_off_is_gone_within_eight_frames() {
    let scene = CORNER.replace("nodes:", "sky: Uniform(color: (0.1, 0.1, 0.1)), nodes:");
    // It is switched off; or it is put behind a wall, where its power tells nothing.
    let hide = |screen: &mut Screen| screen.scene.set_visible(screen.scene.find_node("lamp").unwrap(), false).unwrap();
    for switch in [hide as fn(&mut Screen), |screen| screen.slide("lamp", [-9.0, 0.0, 0.0])] {
        for frame in [denoised(), Frame::new(SIZE).mode(Mode::Cached)] {
            let mut screen = Screen::of(&scene, Device::Cpu);
            let lit = mean(&screen.play(30, &frame, Screen::step_aside));
            switch(&mut screen);
            let (after, dark) = (mean(&screen.play(8, &frame, Screen::step_aside)), mean(&screen.truth()));
            assert!(lit > 5.0 * dark && (after - dark).abs() < 0.02 * (lit - dark), "{lit}, {after}, {dark}");
        }
    }
}

#[test]
fn a_moving_spot_leaves_no_trail() {
    let scene = r#"Scene(camera: (position: (0, 5, 0), look_at: (0, 0, 0)), sky: Uniform(color: (0.05, 0.05, 0.05)), nodes: [(shape: Plane),
        (name: "spot", position: (-1.5, 1, 0), lights: [Spot(position: (0, 0, 0), direction: (0, -1, 0), intensity: (3, 3, 3), outer: 25)])])"#;
    let mut screen = Screen::of(scene, Device::Cpu);
    let (picture, truth) =
        (screen.play(12, &denoised(), |screen| screen.slide("spot", [0.2, 0.0, 0.0])), screen.truth());
    let behind = |picture: &[[f32; 3]]| mean(&picture[24 * 64 + 16..24 * 64 + 35]);
    assert!((behind(&picture) - behind(&truth)).abs() < 0.01 && (mean(&picture) / mean(&truth) - 1.0).abs() < 0.05);
}

#[test]
fn the_denoiser_fades_out_and_scales_up() {
    let mut screen = Screen::of(CORNER, Device::Cpu);
    let frame = Frame::new(SIZE).samples(128);
    let (faded, truth) = (screen.play(4, &frame.clone().denoise(true), |_| {}), screen.truth());
    let plain = screen.play(4, &frame, |_| {});
    assert!((squared_error(&faded, &truth) / squared_error(&plain, &truth) - 1.0).abs() < 0.3);
    // With no time at all it traces a sixth of the width. Pixels that were only stretched would come in equal sixes.
    let hurried = screen.play(3, &denoised().target_fps(1e5), Screen::step_aside);
    assert!(hurried[24 * 64..25 * 64].chunk_by(|a, b| a == b).count() > 20);
}

/// Some hundred small lamps, half of which can be moved, over a floor.
fn lamps() -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let mut half = || {
        let mut lamp = |_| {
            let [x, y, z, tilt, turn] = [(); 5].map(|()| random.f32());
            let (position, rotation) =
                ((8.0 * x - 4.0, 1.5 + y, 8.0 * z - 4.0), (90.0 + 180.0 * tilt, 360.0 * turn, 0));
            format!(
                r#"(shape: Quad(size: (0.05, 0.05)), material: "lamp", position: {position:?}, rotation: {rotation:?}),"#
            )
        };
        String::from_iter((0..150).map(&mut lamp))
    };
    format!(
        r#"Scene(camera: (position: (0, 1, 2), look_at: (0, 0, 1)), render: (bounces: 1), materials: {{"lamp": Emissive(radiance: (99, 99, 99))}},
        nodes: [(shape: Plane), (shape: Sphere(radius: 0.1), position: (0, 0.1, 1)), {} (name: "moving", children: [{}])],
        lights: [Sun(direction: (1, -1, 0), irradiance: (0.1, 0.1, 0.1))])"#,
        half(),
        half()
    )
}

fn drift(screen: &mut Screen) {
    screen.slide("moving", [0.01, 0.0, 0.0]);
}

#[test]
fn resampling_lessens_the_noise_and_keeps_the_brightness() {
    let mut screen = Screen::of(&lamps(), Device::Cpu);
    let (frame, mut sum) = (Frame::new(SIZE).resampling(true), 0.0);
    let (picture, truth) = (screen.play(10, &frame, drift), screen.truth());
    for seed in 0..100 {
        sum += mean(&screen.draw(frame.clone().seed(seed))) / 100.0;
    }
    let gain = squared_error(&screen.draw(Frame::new(SIZE)), &truth) / squared_error(&picture, &truth);
    assert!(gain > 1.5 && (sum / mean(&truth) - 1.0).abs() < 0.015, "{gain}, {}", sum / mean(&truth));
}

#[test]
#[ignore = "needs a CUDA driver"]
fn no_seam_shows_between_tracers_that_resample() {
    let mut screen = Screen::of(&lamps(), Device::Hybrid);
    let (frame, truth, mut sums) = (Frame::new(SIZE).resampling(true), screen.truth(), vec![[0.0; 3]; PIXELS]);
    let mut tiles = [0; 2];
    for seed in 0..64 {
        let mut pixels = vec![[0.0; 3]; PIXELS];
        let stats = screen
            .renderer
            .render(&mut screen.scene, frame.clone().seed(seed), Output::new(SIZE).radiance(&mut pixels))
            .unwrap();
        tiles = [0, 1].map(|device| tiles[device] + stats.devices[device].tiles);
        sums.iter_mut().zip(pixels).for_each(|(sum, pixel)| sum[0] += pixel[0] / 64.0);
    }
    // Any border runs along the edges of tiles.
    let edges = |picture: &[[f32; 3]], at: [usize; 2]| {
        mean(&Vec::from_iter(
            (0..PIXELS).filter(|it| at.contains(&(it % 16)) || at.contains(&(it / 64 % 16))).map(|it| picture[it]),
        ))
    };
    let [border, inner] = [[0, 15], [7, 8]].map(|at| edges(&sums, at) / edges(&truth, at));
    assert!(tiles.iter().all(|&tiles| tiles > 0) && (border - inner).abs() < 0.02, "{tiles:?}: {border}, {inner}");
}

#[test]
#[ignore = "needs a CUDA driver"]
fn a_gpu_develops_what_the_cpu_does() {
    let film = Film::new()
        .glow(0.1)
        .auto_exposure(true)
        .tone(Tone::Agx)
        .lut(&Lut::load("scenes/gallery/data/warm.cube").unwrap());
    let lens = CORNER.replace("fov: 30", "fov: 30, aperture: 0.1").replace("Diffuse()", "Glass()");
    for (scene, frame) in [
        (&lens, Frame::new(SIZE).real_time(true).film(film)),
        (&lens, Frame::new(SIZE).real_time(true).target_fps(1e5)),
        (&lens, Frame::new(SIZE).discs(true).transparent(true).filter(Filter::BlackmanHarris)),
        (&lens, Frame::new(SIZE).mode(Mode::Cached)),
        (&lamps().replace("moving", "ball"), Frame::new(SIZE).resampling(true)),
    ] {
        let [on_cpu, on_gpu] = [Device::Cpu, Device::Cuda].map(|device| {
            let (mut screen, mut pixels) = (Screen::of(scene, device), vec![0; 4 * PIXELS]);
            for _ in 0..3 {
                screen.slide("ball", [0.02, 0.0, 0.0]);
                screen.renderer.render(&mut screen.scene, frame.clone(), Output::new(SIZE).rgba(&mut pixels)).unwrap();
            }
            pixels
        });
        let differing = on_cpu.iter().zip(&on_gpu).filter(|(a, b)| a.abs_diff(**b) > 2).count();
        assert!(
            differing < PIXELS / 20 && on_gpu.iter().any(|code| (50..200).contains(code)),
            "{frame:?}: {differing}"
        );
    }
}
