//! The messages between the Blender add-on and `tandem bridge`. The two ship together, so these may change freely.
//!
//! Each message is a line of JSON. A reply that has pixels is followed by them, as `floats` little-endian numbers in rows
//! from the top.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io::{self, BufRead, Write};
use std::sync::mpsc::{self, Receiver};

#[derive(Deserialize)]
#[serde(tag = "request", rename_all = "snake_case", deny_unknown_fields)]
pub enum Request {
    /// Renders a scene to completion. Its files are relative to the working folder.
    Render {
        scene: String,
        seed: u64,
        layers: Vec<String>,
    },
    /// Sets the scene of the interactive view.
    Scene {
        scene: String,
    },
    View(View),
}

/// What the interactive view shows. It is rendered until it has `samples`.
#[derive(Deserialize)]
pub struct View {
    /// As in a scene file.
    pub camera: String,
    pub size: [u32; 2],
    pub samples: u32,
    pub denoise: bool,
}

#[derive(Serialize)]
#[serde(tag = "reply", rename_all = "snake_case")]
pub enum Reply<'a> {
    /// `meshes_built` counts those that need a new BVH. It is 0 after a live edit.
    Loaded {
        is_live_edit: bool,
        meshes_built: usize,
    },
    Warning {
        text: &'a str,
    },
    /// The interactive view goes on with its next scene.
    Error {
        text: &'a str,
    },
    Progress {
        fraction: f64,
        samples: u32,
    },
    /// Whole rows of a render in progress, as RGB.
    Preview {
        first_row: u32,
    },
    /// A finished render, one channel after another. The names are those of an `.exr`.
    Picture {
        channels: Vec<&'a str>,
        metadata: BTreeMap<&'a str, &'a str>,
    },
    /// The interactive view, as premultiplied RGBA.
    Frame {
        size: [u32; 2],
        samples: u32,
        is_finished: bool,
    },
}

impl Reply<'_> {
    pub fn send(&self) {
        self.send_with(0, []);
    }

    /// `chunks` must have `floats` numbers in all. If nobody reads them any more, the program ends.
    pub fn send_with(&self, floats: usize, chunks: impl IntoIterator<Item = Vec<f32>>) {
        let write = || -> io::Result<()> {
            let mut header = serde_json::to_value(self)?;
            header["floats"] = floats.into();
            let mut out = io::stdout().lock();
            writeln!(out, "{header}")?;
            for chunk in chunks {
                out.write_all(bytemuck::cast_slice(&chunk))?;
            }
            out.flush()
        };
        if write().is_err() {
            crate::exit::exit(1);
        }
    }
}

/// Reads the requests on a thread of its own. The program ends with its standard input, so it never outlives Blender.
pub fn read_requests() -> Result<Receiver<Result<Request>>> {
    let (sender, receiver) = mpsc::channel();
    let read = move || {
        for line in io::stdin().lock().lines() {
            let request = line.map_err(Into::into).and_then(|line| Ok(serde_json::from_str(&line)?));
            let _ = sender.send(anyhow::Result::<Request>::context(request, "a request is malformed"));
        }
        crate::exit::exit(0);
    };
    std::thread::Builder::new().name("requests".into()).spawn(read).context("cannot start a thread")?;
    Ok(receiver)
}
