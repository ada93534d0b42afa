//! A bake overwrites and removes only files that a bake wrote.

use super::*;

const BAKE: &str = "bake a.ron --out out --size 16 --spp 1 --device cpu";
/// Flags that produce two directional atlases.
const LARGER: &str = "--density 10 --directional";

fn test_dir() -> TestDir {
    let scene = b"Scene(sky: Gradient(zenith: (1, 1, 1), horizon: (1, 1, 1)),
        nodes: [(shape: Quad(size: (1, 1))), (shape: Quad(size: (1, 1)), position: (2, 0, 0))])";
    let dir = TestDir::with(&[("a.ron", scene)]);
    fs::create_dir(dir.0.path().join("out")).unwrap();
    dir
}

fn write(dir: &TestDir, name: &str, bytes: &[u8]) {
    fs::write(dir.0.path().join("out").join(name), bytes).unwrap();
}

fn names(dir: &TestDir) -> String {
    let files = files_in(&dir.0.path().join("out"));
    Vec::from_iter(files.keys().map(|path| path.file_name().unwrap().to_str().unwrap())).join(" ")
}

#[test]
fn a_bake_refuses_to_overwrite_a_user_file() {
    let probes = ["probes.json", "irradiance.ktx2", "reflection-0.exr"];
    let others = ["baked.ron", "baked.glb", "baked.json", "baked-sky.exr", "lightmap-0.exr", "direction-1.png"];
    for name in others.into_iter().chain(probes) {
        let dir = test_dir();
        write(&dir, name, b"mine");
        assert_refused(&dir, &format!("{BAKE} {LARGER}"), &format!("{name}: was not written by a bake"));
    }
}

#[test]
fn only_the_earlier_bakes_own_files_are_removed() {
    let dir = test_dir();
    write(&dir, "lightmap-2.exr", b"mine");
    succeed(&dir, &format!("{BAKE} {LARGER}"));
    write(&dir, "direction-1.png", b"painted over");
    for _ in 0..2 {
        succeed(&dir, &format!("{BAKE} --no-probes"));
        assert_eq!(
            names(&dir),
            "baked-sky.exr baked.glb baked.json baked.ron direction-1.png lightmap-0.exr lightmap-2.exr"
        );
    }
}

#[test]
fn a_baked_file_that_was_edited_is_kept() {
    let dir = test_dir();
    succeed(&dir, BAKE);
    let scene = String::from_utf8(dir.read("out/baked.ron")).unwrap();
    write(&dir, "baked.ron", scene.replace('\n', "\r\n").as_bytes());
    succeed(&dir, BAKE);
    write(&dir, "baked.ron", scene.replace("exposure: 0", "exposure: 1").as_bytes());
    assert_refused(&dir, BAKE, "baked.ron: has been changed since it was baked");
}

#[test]
fn a_folder_without_a_manifest_opens_and_can_be_baked_into() {
    let dir = test_dir();
    for (path, bytes) in files_in("tests/data/version-1-bake".as_ref()) {
        write(&dir, path.file_name().unwrap().to_str().unwrap(), &bytes);
    }
    assert!(dir.render("out --size 8x8 --spp 1").iter().any(|pixel| (pixel[0] - 0.8).abs() < 1e-3));
    write(&dir, "lightmap-1.exr", &dir.read("out/lightmap-0.exr"));
    let edited = String::from_utf8(dir.read("out/baked.ron")).unwrap().replace("exposure: 0", "exposure: 1");
    write(&dir, "baked.ron", edited.as_bytes());
    succeed(&dir, BAKE);
    assert_eq!(dir.read("out/.earlier-bake-1/baked.ron"), edited.as_bytes());
    // The probes are known without the manifest too.
    fs::remove_file(dir.0.path().join("out/baked.json")).unwrap();
    succeed(&dir, &format!("{BAKE} --no-probes"));
    for backup in ["out/.earlier-bake-1", "out/.earlier-bake-2"] {
        fs::remove_dir_all(dir.0.path().join(backup)).unwrap();
    }
    assert_eq!(names(&dir), "baked-sky.exr baked.glb baked.json baked.ron lightmap-0.exr lightmap-1.exr");
}
