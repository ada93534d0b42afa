//! A bake replaces and removes only what a bake wrote.

use super::*;

const BAKE: &str = "bake a.ron --out out --size 16 --spp 1 --device cpu";
/// These make two atlases, each with directions.
const LARGER: &str = "--density 10 --directional";

fn studio() -> Studio {
    let scene = b"Scene(sky: Gradient(zenith: (1, 1, 1), horizon: (1, 1, 1)),
        nodes: [(shape: Quad(size: (1, 1))), (shape: Quad(size: (1, 1)), position: (2, 0, 0))])";
    let studio = Studio::with(&[("a.ron", scene)]);
    fs::create_dir(studio.0.path().join("out")).unwrap();
    studio
}

fn write(studio: &Studio, name: &str, bytes: &[u8]) {
    fs::write(studio.0.path().join("out").join(name), bytes).unwrap();
}

fn names(studio: &Studio) -> String {
    let files = files_in(&studio.0.path().join("out"));
    Vec::from_iter(files.keys().map(|path| path.file_name().unwrap().to_str().unwrap())).join(" ")
}

#[test]
fn a_users_file_in_the_way_is_refused() {
    for name in ["baked.ron", "baked.glb", "baked.json", "baked-sky.exr", "lightmap-0.exr", "direction-1.png"] {
        let studio = studio();
        write(&studio, name, b"mine");
        assert_refused(&studio, &format!("{BAKE} {LARGER}"), &format!("{name}: was not written by a bake"));
    }
}

#[test]
fn only_the_earlier_bakes_own_files_are_removed() {
    let studio = studio();
    write(&studio, "lightmap-2.exr", b"mine");
    succeed(&studio, &format!("{BAKE} {LARGER}"));
    write(&studio, "direction-1.png", b"painted over");
    for _ in 0..2 {
        succeed(&studio, BAKE);
        assert_eq!(
            names(&studio),
            "baked-sky.exr baked.glb baked.json baked.ron direction-1.png lightmap-0.exr lightmap-2.exr"
        );
    }
}

#[test]
fn a_baked_file_that_was_edited_is_kept() {
    let studio = studio();
    succeed(&studio, BAKE);
    let scene = String::from_utf8(studio.read("out/baked.ron")).unwrap();
    write(&studio, "baked.ron", scene.replace('\n', "\r\n").as_bytes());
    succeed(&studio, BAKE);
    write(&studio, "baked.ron", scene.replace("exposure: 0", "exposure: 1").as_bytes());
    assert_refused(&studio, BAKE, "baked.ron: has been changed since it was baked");
}

#[test]
fn a_folder_without_a_manifest_opens_and_can_be_baked_into() {
    let studio = studio();
    for (path, bytes) in files_in("tests/data/version-1-bake".as_ref()) {
        write(&studio, path.file_name().unwrap().to_str().unwrap(), &bytes);
    }
    assert!(studio.render("out --size 8x8 --spp 1").iter().any(|pixel| (pixel[0] - 0.8).abs() < 1e-3));
    write(&studio, "lightmap-1.exr", &studio.read("out/lightmap-0.exr"));
    let edited = String::from_utf8(studio.read("out/baked.ron")).unwrap().replace("exposure: 0", "exposure: 1");
    write(&studio, "baked.ron", edited.as_bytes());
    succeed(&studio, BAKE);
    assert_eq!(studio.read("out/.earlier-bake-1/baked.ron"), edited.as_bytes());
    fs::remove_dir_all(studio.0.path().join("out/.earlier-bake-1")).unwrap();
    assert_eq!(names(&studio), "baked-sky.exr baked.glb baked.json baked.ron lightmap-0.exr lightmap-1.exr");
}
