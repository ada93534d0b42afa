//! Helpers shared by the loader tests.

use std::fs;
use tandem_formats::Diagnostic;
use tandem_world::World;

pub const SQUARE: &str = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\n";

/// Writes the files to a temporary folder and loads the first. Diagnostics are formatted as `name:line: message`.
pub fn load(files: &[(&str, &[u8])]) -> Result<(World, Vec<String>), String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    let show = |diagnostic: Diagnostic| {
        Diagnostic { file: diagnostic.file.file_name().unwrap().into(), ..diagnostic }.to_string()
    };
    let mut warnings = Vec::new();
    let world =
        tandem_formats::load(&folder.path().join(files[0].0), &Default::default(), &mut warnings).map_err(show)?;
    Ok((world, warnings.into_iter().map(show).collect()))
}

#[track_caller]
pub fn assert_message(message: &str, location: &str, expected: &str) {
    assert!(
        message.starts_with(location) && message.contains(expected),
        "expected {location} ... {expected}, found {message}"
    );
}

/// Fuzzes a valid file with 600 seeded mutations. Each must load and commit, or be rejected, without a panic. Returns
/// how many loaded.
pub fn fuzz(name: &str, original: impl AsRef<[u8]>, others: &[(&str, &[u8])]) -> usize {
    const TOKENS: [&str; 16] = [
        "-",
        "0",
        "1e39",
        "NaN",
        "/",
        "\\\n",
        "#",
        "(",
        ")",
        "\"",
        ",",
        "\n",
        "é",
        " ",
        "99999999999999999999",
        "e-44",
    ];
    let mut rng = fastrand::Rng::with_seed(9);
    let attempt = |_: &usize| {
        let mut bytes = original.as_ref().to_vec();
        for _ in 0..rng.usize(1..4) {
            let offset = rng.usize(..bytes.len());
            // Mutate a binary file in place: if bytes shifted, it would be rejected at its first length field.
            if bytes.contains(&0) {
                bytes[offset] = [0, 1, 0x7f, 0xff, rng.u8(..)][rng.usize(..5)];
                continue;
            }
            bytes.splice(offset..bytes.len().min(offset + rng.usize(..3)), TOKENS[rng.usize(..TOKENS.len())].bytes());
        }
        let mut files = others.to_vec();
        files.insert(usize::from([".mtl", ".cube", ".image"].iter().any(|kind| name.ends_with(kind))), (name, &bytes));
        let play = |(mut world, _): (World, _)| {
            for time in [0.0, 1.5, 1e12] {
                world.set_time(time);
                let _ = (world.commit(), world.view([4, 3]));
            }
        };
        load(&files).map(play).is_ok()
    };
    (0..600).filter(attempt).count()
}
