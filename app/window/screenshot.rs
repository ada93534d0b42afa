use crate::{console, encode, output};
use anyhow::{Context, Result};
use std::env;
use std::path::{Path, PathBuf};
use tandem_renderer::Picture;
use tandem_world::View;

/// Saves what the window shows, prints the camera for use in a scene file, and gives the outcome in words.
pub fn save(picture: &Picture, window_size: [u32; 2], view: &View) -> String {
    let outcome = write(picture, window_size)
        .map_or_else(|error| format!("{error:#}"), |path| format!("saved {}", path.display()));
    console::say(&format!("{outcome}\n{}", view.to_ron()));
    outcome
}

fn write(picture: &Picture, size: [u32; 2]) -> Result<PathBuf> {
    let bytes = encode::shown(picture, size)?;
    let write_in = |folder: &Path| {
        let mut names = (1..u32::MAX).map(|number| folder.join(format!("tandem-{number:04}.png")));
        let path = names.find(|path| path.symlink_metadata().is_err()).context("no name is free")?;
        output::write_whole(&path, &bytes).map(|()| path)
    };
    // A double-clicked program may be started in a folder that is not the user's.
    write_in(Path::new("")).or_else(|error| env::home_dir().map_or(Err(error), |home| write_in(&home)))
}
