//! Writes each kernel's SPIR-V for both kinds of warp, for `spirv-val` and other tools.
//!
//! Usage: write_spirv PTX FOLDER [KERNEL...]

use std::error::Error;
use std::path::Path;
use std::{env, fs};
use tandem_spirv::{Warps, kernel_names, structurize, translate};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Vec::from_iter(env::args().skip(1));
    let [ptx, folder, wanted @ ..] = &arguments[..] else {
        return Err("usage: write_spirv PTX FOLDER [KERNEL...]".into());
    };
    let ptx = fs::read_to_string(ptx)?;
    fs::create_dir_all(folder)?;
    for name in kernel_names(&ptx).filter(|name| wanted.is_empty() || wanted.iter().any(|other| other == name)) {
        let write = |suffix: &str, words: &[u32]| {
            let bytes = Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
            fs::write(Path::new(folder).join(format!("{name}{suffix}.spv")), bytes)
        };
        let shader = translate(&ptx, name, Warps::Subgroups)?;
        write("", &structurize(&shader.words)?)?;
        if shader.uses_subgroups {
            write("-without-subgroups", &structurize(&translate(&ptx, name, Warps::Workgroups)?.words)?)?;
        }
    }
    Ok(())
}
