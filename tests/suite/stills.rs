//! Finished pictures, sequences and bakes through the library, beside the program's.

use crate::common::{TestDir, mean};
use crate::library::cpu;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tandem::*;

/// A lamp that moves over a textured floor, with a bookmark.
const MOVING_LAMP: &[u8] = br#"Scene(camera: (position: (0, 1, 3), look_at: (0, 0, 0)), render: (size: (40, 24)),
    bookmarks: {"top": (position: (0, 4, 1), look_at: (0, 0, 0))}, sky: Uniform(color: (0.5, 0.5, 0.5)),
    textures: {"checks": Checker(scale: 2, colors: ((0.8, 0.8, 0.8), (0.4, 0.4, 0.4)))},
    materials: {"lamp": Emissive(radiance: (9, 5, 1)), "floor": Diffuse(texture: "checks")},
    nodes: [(shape: Plane, material: "floor"), (shape: Sphere(radius: 0.5), material: "lamp",
        animation: (keys: [(time: 0, position: (0, 0, 0)), (time: 1, position: (1, 0, 0))]))])"#;

fn moving_lamp() -> (TestDir, Scene) {
    let dir = TestDir::with(&[("a.ron", MOVING_LAMP)]);
    let scene = Scene::load(dir.0.path().join("a.ron")).unwrap();
    (dir, scene)
}

fn small(samples: u32) -> Frame {
    Frame::new([40, 24]).samples(samples)
}

#[track_caller]
fn run_program(dir: &TestDir, arguments: &str) -> String {
    let (status, stderr) = dir.run(&format!("a.ron --device cpu {arguments}"));
    assert_eq!(status, 0, "{arguments}: {stderr}");
    stderr
}

#[test]
fn a_still_has_the_same_bytes_as_the_program() -> Result<()> {
    let (dir, mut scene) = moving_lamp();
    let film = Film::new().auto_exposure(true).exposure(-1.0).glow(0.1).tone(Tone::Agx).dither(true);
    let layers = [Layer::Albedo, Layer::Normal, Layer::Depth, Layer::Id];
    for (flags, extension, still) in [
        ("", "png", Still::new(Frame::new(scene.image_size()))),
        ("--spp 9 --seed 5 --bounces 2", "pfm", Still::new(small(9).seed(5).bounces(2))),
        ("--spp 9 --frame-spp 2", "exr", Still::new(small(9)).batch_samples(2)),
        ("--spp 9 --shutter 0.5", "exr", Still::new(small(9)).shutter(0.5)),
        ("--spp 99 --noise 0.02", "pfm", Still::new(small(99)).noise(0.02)),
        ("--time 1e-9", "pfm", Still::new(Frame::new([40, 24])).time(Duration::from_nanos(1))),
        ("--spp 9 --denoise=builtin", "jpg", Still::new(small(9).denoise(true)).open_image_denoise(false)),
        ("--spp 9 --real-time", "tga", Still::new(small(9).real_time(true))),
        ("--spp 9 --mode cached --discs", "pfm", Still::new(small(9).mode(Mode::Cached).discs(true))),
        ("--spp 1000 --no-guiding", "pfm", Still::new(small(1000).guiding(false))),
        (
            "--spp 9 --layers albedo,normal,depth,id --transparent",
            "exr",
            Still::new(small(9).transparent(true)).layers(&layers),
        ),
        (
            "--spp 9 --auto-exposure --exposure -1 --glow 0.1 --tone agx --dither",
            "png",
            Still::new(small(9).film(film)),
        ),
        ("--spp 9 --samples 2..5 --region 20x8+4+16", "exr", Still::new(small(9)).part(2..5).region(4..24, 16..24)),
    ] {
        run_program(&dir, &format!("{flags} --screenshot program.{extension}"));
        still.render(&mut scene, cpu())?.save(dir.0.path().join(format!("library.{extension}")))?;
        assert!(dir.read(&format!("library.{extension}")) == dir.read(&format!("program.{extension}")), "{flags}");
    }
    Ok(())
}

#[test]
fn a_sequence_has_the_programs_frames_and_restores_the_time() -> Result<()> {
    let (dir, mut scene) = moving_lamp();
    run_program(&dir, "--camera top --at 0.125 --spp 4 --shutter 0.1 --fps 4 --frames 1..3 --screenshot #.pfm");
    scene.use_camera("top").and(scene.set_time(0.125))?;
    let still = Still::new(small(4)).shutter(0.1).fps(4.0);
    let pictures = still.sequence(&mut scene, cpu(), 1..3)?.collect::<Result<Vec<_>>>()?;
    assert!(pictures.len() == 2 && pictures[0].radiance() != pictures[1].radiance() && scene.time() == 0.125);
    for (number, picture) in (1..).zip(pictures) {
        picture.save(dir.0.path().join("library.pfm"))?;
        assert!(dir.read("library.pfm") == dir.read(&format!("{number}.pfm")), "frame {number}");
    }
    Ok(())
}

#[test]
fn a_picture_has_the_buffers_that_were_asked_for() -> Result<()> {
    let mut scene = Scene::new();
    let red = scene.add_material(Material::diffuse([0.5, 0.0, 0.0]))?;
    scene.add_node(Node::sphere(1.0).material(red)).and(scene.set_sky(Sky::uniform([1.0; 3])))?;
    scene.set_camera(Camera::look_at([0.0, 0.0, 5.0], [0.0; 3]))?;
    let still = Still::new(Frame::new([33, 33]).samples(4).transparent(true));
    let picture = still.layers(&[Layer::Albedo, Layer::Depth]).render(&mut scene, cpu())?;
    let centre = 33 * 16 + 16;
    assert_eq!([0, centre].map(|pixel| picture.alpha().unwrap()[pixel]), [0.0, 1.0]);
    assert_eq!(picture.rgba().unwrap()[4 * centre..][..4], [188, 0, 0, 255]);
    assert!((picture.albedo().unwrap()[centre][0] - 0.5).abs() < 1e-5);
    assert!((picture.depth().unwrap()[centre] - 4.0).abs() < 1e-4);
    assert!(picture.normal().is_none() && picture.ids().is_none() && picture.interruption().is_none());
    Ok(())
}

/// Returns options that cancel a render once it has `samples`, and the progress that they are told of.
fn cancelling_at(samples: u32) -> (Options, Arc<Mutex<Vec<f64>>>) {
    let fractions = Arc::new(Mutex::new(Vec::new()));
    let reported = fractions.clone();
    let handle = Monitor::new();
    let monitor = handle.clone().on_progress(move |progress| {
        reported.lock().unwrap().push(progress.fraction);
        if progress.work.samples >= samples {
            handle.cancel();
        }
    });
    (cpu().monitor(&monitor), fractions)
}

#[test]
fn cancelling_keeps_the_samples_so_far_and_ends_a_sequence() -> Result<()> {
    let (dir, mut scene) = moving_lamp();
    let still = Still::new(small(16)).batch_samples(4);
    let (options, fractions) = cancelling_at(8);
    let picture = still.render(&mut scene, options.clone())?;
    assert_eq!(*fractions.lock().unwrap(), [0.25, 0.5]);
    assert_eq!((picture.work().samples, picture.interruption().map(Error::kind)), (8, Some(ErrorKind::Stopped)));
    let eight_samples = dir.render("a.ron --spp 8 --frame-spp 4");
    assert!((mean(picture.radiance().unwrap()) / mean(&eight_samples) - 1.0).abs() < 1e-9);

    // The monitor stays cancelled, so now there is no sample at all.
    assert_eq!(still.render(&mut scene, options).unwrap_err().kind(), ErrorKind::Stopped);
    assert_eq!(still.sequence(&mut scene, cancelling_at(8).0, 0..5)?.count(), 1);
    Ok(())
}

#[test]
fn a_cancelled_still_resumes_in_the_library_and_in_the_program() -> Result<()> {
    let (dir, mut scene) = moving_lamp();
    let state = dir.0.path().join("state");
    let still = Still::new(small(24).denoise(true)).open_image_denoise(false).batch_samples(4);
    let uninterrupted = still.render(&mut scene, cpu())?;
    uninterrupted.save(dir.0.path().join("whole.pfm"))?;

    let still = still.checkpoint(&state);
    assert_eq!(still.render(&mut scene, cancelling_at(8).0)?.work().samples, 8);
    std::fs::copy(&state, dir.0.path().join("copy")).unwrap();
    let resumed = still.render(&mut scene, cpu())?;
    assert!(resumed.radiance() == uninterrupted.radiance() && resumed.rgba() == uninterrupted.rgba());
    // Both also trace the denoiser's G-buffers, which a plain picture lacks.
    let plain = Still::new(small(24)).render(&mut scene, cpu())?;
    let [resumed_rays, all_rays, plain_rays] =
        [&resumed, &uninterrupted, &plain].map(|picture| picture.work().devices[0].rays);
    assert!(resumed_rays + plain_rays / 4 < all_rays);

    let flags = "--spp 24 --frame-spp 4 --denoise=builtin --checkpoint copy --resume --screenshot resumed.pfm";
    assert!(run_program(&dir, flags).contains("going on from 8 spp"));
    assert!(dir.read("resumed.pfm") == dir.read("whole.pfm"));

    scene.set_identity("edited");
    assert!(still.render(&mut scene, cpu()).unwrap_err().to_string().contains("it is of another scene"));
    Ok(())
}

#[test]
fn merged_parts_are_the_whole_picture() -> Result<()> {
    let (dir, mut scene) = moving_lamp();
    let path = |name: &str| dir.0.path().join(name);
    let still = Still::new(small(8));
    still.clone().region(0..40, 0..10).render(&mut scene, cpu())?.save(path("top.exr"))?;
    still.clone().region(0..40, 10..24).render(&mut scene, cpu())?.save(path("bottom.exr"))?;
    still.render(&mut scene, cpu())?.save(path("whole.pfm"))?;
    assert_eq!(merge_parts(&[path("bottom.exr"), path("top.exr")], path("merged.pfm"), cpu())?, 8);
    assert!(dir.read("merged.pfm") == dir.read("whole.pfm"));
    assert!(merge_parts(&[path("top.exr")], path("gap.pfm"), cpu()).unwrap_err().to_string().contains("gap"));
    Ok(())
}

#[test]
fn a_picture_is_never_saved_over_an_input_or_without_its_pixels() -> Result<()> {
    let (dir, mut scene) = moving_lamp();
    let path = |name: &str| dir.0.path().join(name);
    std::fs::hard_link(path("a.ron"), path("link.png")).unwrap();
    let picture = Still::new(small(1)).for_file("a.png").render(&mut scene, cpu())?;
    for (name, cause) in [("link.png", "input files"), ("a.exr", "another kind of file"), ("a.xyz", ".png, .jpg")] {
        let error = picture.save(path(name)).unwrap_err();
        assert!(error.kind() == ErrorKind::File && error.to_string().contains(cause), "{error}");
    }
    assert!(dir.read("a.ron") == MOVING_LAMP && std::fs::read_dir(&dir.0).unwrap().count() == 2);
    Ok(())
}

#[test]
fn bad_stills_say_what_is_wrong() {
    let (dir, mut scene) = moving_lamp();
    let state = dir.0.path().join("state");
    let still = || Still::new(small(8));
    for (still, cause) in [
        (Still::new(small(0)), "not 0"),
        (still().batch_samples(0), "not 0"),
        (still().noise(0.0), "`noise` must be from"),
        (still().shutter(-1.0), "`shutter` must be from"),
        (still().fps(f64::NAN), "`fps` must be from"),
        (still().layers(&[Layer::Id]).for_file("a.png"), "only an .exr file"),
        (still().part(4..4), "is empty"),
        (still().part(4..9), "past the picture's 8 samples"),
        (still().region(0..41, 0..1), "past the picture's 40x24"),
        (still().part(0..4).noise(0.1), "a part cannot"),
        (still().part(0..4).checkpoint(&state), "a part cannot"),
        (Still::new(small(8).mode(Mode::Cached)).checkpoint(&state), "`cached`"),
    ] {
        let error = still.render(&mut scene, cpu()).unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(cause), "{error}, not {cause}");
    }
    let unnamed = still().checkpoint(&state).render(&mut Scene::new(), cpu()).unwrap_err();
    assert!(unnamed.to_string().contains("set_identity") && !state.exists());
    assert!(still().render(&mut scene, cpu().device(Device::RemoteOnly)).is_err());
}

#[cfg(feature = "bake")]
#[test]
fn a_cancelled_bake_resumes_to_the_same_texels() -> Result<()> {
    let text = b"Scene(sky: Uniform(color: (1, 1, 1)), nodes: [(shape: Quad(size: (4, 4))), (shape: Quad(), position: (0, 1, 0))])";
    let dir = TestDir::with(&[("a.ron", text)]);
    let mut scene = Scene::load(dir.0.path().join("a.ron"))?;
    let bake = Bake::new().size(32).samples(13);
    let whole = bake.start(&mut scene, cpu())?.finish()?;
    let bake = bake.checkpoint(dir.0.path().join("state"));
    let cancelled = bake.start(&mut scene, cancelling_at(4).0)?.finish()?;
    assert_eq!((cancelled.work().samples, cancelled.interruption().map(Error::kind)), (4, Some(ErrorKind::Stopped)));
    let resumed = bake.start(&mut scene, cpu())?.finish()?;
    assert!(resumed.light(0) == whole.light(0) && resumed.light(0) != cancelled.light(0));
    assert!(resumed.interruption().is_none() && resumed.work().devices[0].rays < whole.work().devices[0].rays);
    Ok(())
}
