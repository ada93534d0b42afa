//! Provides `$OUT_DIR/kernels.ptx`: the committed PTX if it was built from these sources, or else a fresh build.

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, fs};
use tandem_ptx::{COMMITTED_PTX, SOURCES, Stamp, compile, hash_sources};

fn main() -> ExitCode {
    match provide_ptx() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn provide_ptx() -> Result<(), Box<dyn Error>> {
    // Cargo runs this script in `api/`.
    env::set_current_dir("..")?;
    for path in SOURCES.into_iter().chain([COMMITTED_PTX]) {
        println!("cargo::rerun-if-changed=../{path}");
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("Cargo sets OUT_DIR")?);
    let hash = hash_sources()?;
    // A render server accepts only clients with the same kernel hash.
    println!("cargo::rustc-env=KERNELS_HASH={hash}");
    let mut ptx = String::new();
    if ["CARGO_FEATURE_CUDA", "CARGO_FEATURE_VULKAN"].into_iter().any(|feature| env::var_os(feature).is_some()) {
        ptx = fs::read_to_string(COMMITTED_PTX).unwrap_or_default();
        if Stamp::read(&ptx).is_none_or(|stamp| stamp.hash != hash) {
            // Debug and release builds share one folder, `target/ptx`, so that `core` is compiled once.
            ptx = compile(&out.ancestors().nth(4).unwrap_or(&out).join("ptx"))?;
        }
    }
    Ok(fs::write(out.join("kernels.ptx"), ptx)?)
}
