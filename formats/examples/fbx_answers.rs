//! Compares FBX files with the OBJ files that their programs exported beside them. The argument is a checkout of ufbx:
//! `data/` has the files, and `test/` says which frame of which take each animated OBJ shows.

use nalgebra::{Rotation3, Vector3};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use tandem_formats::LoadOptions;

type Point = Vector3<f64>;
type Outcome = Result<(), String>;

/// Points match within this fraction of the model's size.
const TOLERANCE: f64 = 0.003;

struct Shape {
    triangles: u64,
    points: Vec<Point>,
}

fn load(file: &Path, kind: &str, options: &str, time: f64) -> Result<Shape, String> {
    let scene = format!("Scene(nodes: [(shape: {kind}(file: {file:?}, {options}))])");
    let loaded = tandem_formats::parse(Path::new("scene.ron"), &scene, &LoadOptions::default(), &mut Vec::new());
    let mut world = loaded.map_err(|error| error.message)?;
    world.set_time(time);
    let mut points = Vec::new();
    for (renderable, to_world) in world.shown_renderables() {
        let Some(mesh) = renderable.mesh().map(|mesh| world.meshes[mesh].data()) else { continue };
        let used = BTreeSet::from_iter(mesh.triangles.iter().flat_map(|triangle| triangle.vertices));
        points.extend(
            used.into_iter().map(|index| to_world.transform_point(mesh.vertices[index as usize].position.cast())),
        );
    }
    let summary = world.summary();
    Ok(Shape { triangles: summary.triangles + summary.degenerate_triangles, points })
}

fn bounds(points: &[Point]) -> [Point; 2] {
    let empty = [Point::repeat(f64::INFINITY), Point::repeat(f64::NEG_INFINITY)];
    points.iter().fold(empty, |[low, high], point| [low.inf(point), high.sup(point)])
}

fn bounds_error(a: &[Point], b: &[Point]) -> f64 {
    bounds(a).iter().zip(bounds(b)).map(|(a, b)| (a - b).amax()).fold(0.0, f64::max)
}

/// The Hausdorff distance.
fn shape_error(a: &[Point], b: &[Point]) -> f64 {
    let nearest = |point: &Point, all: &[Point]| all.iter().map(|it| (it - point).norm()).fold(f64::INFINITY, f64::min);
    a.iter().map(|point| nearest(point, b)).chain(b.iter().map(|point| nearest(point, a))).fold(0.0, f64::max)
}

/// An OBJ has no units or axes, so this tries those that the programs use.
fn compare(actual: &Shape, expected: &Shape, unit: f64, error_of: fn(&[Point], &[Point]) -> f64) -> Outcome {
    let z_up = Rotation3::from_euler_angles(-std::f64::consts::FRAC_PI_2, 0.0, 0.0);
    let conversions = [unit, 0.01, 1.0].into_iter().flat_map(|scale| [(scale, Rotation3::identity()), (scale, z_up)]);
    let candidates =
        conversions.map(|(scale, turn)| Vec::from_iter(expected.points.iter().map(|point| turn * point * scale)));
    let closest = candidates.min_by(|a, b| bounds_error(a, &actual.points).total_cmp(&bounds_error(b, &actual.points)));
    let closest = closest.unwrap_or_default();
    let [low, high] = bounds(&closest);
    let error = error_of(&actual.points, &closest) / (high - low).norm();
    if error < TOLERANCE { Ok(()) } else { Err(format!("off by {:.1}% of its size", 100.0 * error)) }
}

fn open(file: &Path) -> Result<ufbx::SceneRoot, String> {
    let bytes = fs::read(file).map_err(|error| error.to_string())?;
    ufbx::load_memory(&bytes, Default::default()).map_err(|error| error.description.to_string())
}

/// The OBJ shows the pose that the file was saved in, so no clip plays.
fn check_still(file: &Path, answer: &Path) -> Outcome {
    let [actual, expected] = [load(file, "Model", "clip: \"\"", 0.0)?, load(answer, "Mesh", "", 0.0)?];
    if actual.triangles != expected.triangles {
        return Err(format!("{} triangles, not {}", actual.triangles, expected.triangles));
    }
    compare(&actual, &expected, open(file)?.settings.unit_meters, bounds_error)
}

struct Frame {
    model: String,
    answer: String,
    take: Option<String>,
    time: f64,
}

fn check_frame(file: &Path, answer: &Path, frame: &Frame) -> Outcome {
    let scene = open(file)?;
    let is_wanted =
        |stack: &&ufbx::Ref<ufbx::AnimStack>| frame.take.as_ref().is_none_or(|take| stack.element.name.contains(take));
    let actual = match scene.anim_stacks.iter().find(is_wanted) {
        Some(stack) => {
            // A clip starts at 0, and is back there at its very end.
            let time = ((frame.time + 1e-5).min(stack.time_end - 1e-5) - stack.time_begin.max(0.0)).max(0.0);
            load(file, "Model", &format!("clip: {:?}", &*stack.element.name), time)?
        }
        None => load(file, "Model", "", frame.time)?,
    };
    compare(&actual, &load(answer, "Mesh", "", 0.0)?, scene.settings.unit_meters, shape_error)
}

/// Reads calls like `ufbxt_check_frame(scene, err, true, "answer", "take", 4.0/24.0);`.
fn frames_in(test_source: &str) -> Vec<Frame> {
    let mut frames = Vec::new();
    let mut model = String::new();
    for line in test_source.lines().map(str::trim) {
        let words = Vec::from_iter(line.split(['(', ')', ',']).map(str::trim));
        match words[..] {
            ["UFBXT_FILE_TEST_SUFFIX", name, suffix, ..] => model = format!("{name}_{suffix}"),
            [test, name, ..] if test.starts_with("UFBXT_FILE_TEST") && !test.contains("_ALT") => model = name.into(),
            // Other tests load the same files with other options, such as left-handed axes.
            [test, ..] if test.starts_with("UFBXT_") => model.clear(),
            ["ufbxt_check_frame", _, _, _, answer, take, time, ..] if answer.starts_with('"') => {
                let numbers = time.split('/').map(|number| number.trim_matches([' ', 'f']).parse().ok());
                let Some(numbers) = numbers.collect::<Option<Vec<f64>>>() else { continue };
                frames.push(Frame {
                    model: model.clone(),
                    answer: answer.trim_matches('"').into(),
                    take: (take != "NULL").then(|| take.trim_matches('"').into()),
                    time: numbers[0] / numbers.get(1).unwrap_or(&1.0),
                });
            }
            _ => {}
        }
    }
    frames
}

fn files_in(folder: &Path) -> BTreeSet<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// Each model is saved in several versions of the format, as `name_7500_ascii.fbx`.
fn versions_by_model(data: &Path) -> BTreeMap<String, Vec<PathBuf>> {
    let mut models = BTreeMap::<_, Vec<_>>::new();
    for file in files_in(data).into_iter().filter(|file| file.extension().is_some_and(|extension| extension == "fbx")) {
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let is_format =
            |word: &str| matches!(word, "ascii" | "binary") || (word.len() == 4 && word.parse::<u32>().is_ok());
        let name = Vec::from_iter(stem.split('_').filter(|word| !is_format(word))).join("_");
        models.entry(name).or_default().push(file.clone());
    }
    models
}

fn report(title: &str, outcomes: BTreeMap<String, Outcome>) {
    println!("{title}: {} of {} match", outcomes.values().filter(|outcome| outcome.is_ok()).count(), outcomes.len());
    for (name, outcome) in outcomes {
        if let Err(why) = outcome {
            println!("  {name}: {why}");
        }
    }
}

fn main() -> Result<(), &'static str> {
    let checkout = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: fbx_answers UFBX_CHECKOUT")?);
    let data = checkout.join("data");
    let models = versions_by_model(&data);
    let versions = |model: &str| models.get(model).into_iter().flatten();
    let name_of = |file: &Path| file.file_stem().unwrap_or_default().display().to_string();
    let answer_to = |name: &str| Some(data.join(format!("{name}.obj"))).filter(|answer| answer.exists());
    for program in ["maya", "max", "blender"] {
        let mut outcomes = BTreeMap::new();
        for model in models.keys().filter(|model| model.starts_with(program)) {
            let Some(answer) = answer_to(model) else { continue };
            outcomes.extend(versions(model).map(|file| (name_of(file), check_still(file, &answer))));
        }
        report(program, outcomes);
    }
    let sources = files_in(&checkout.join("test")).into_iter().filter_map(|file| fs::read_to_string(file).ok());
    let mut outcomes = BTreeMap::new();
    for frame in sources.flat_map(|source| frames_in(&source)) {
        let Some(answer) = answer_to(&frame.answer) else { continue };
        for file in versions(&frame.model) {
            outcomes.insert(format!("{} as {}", name_of(file), frame.answer), check_frame(file, &answer, &frame));
        }
    }
    report("frames", outcomes);
    Ok(())
}
