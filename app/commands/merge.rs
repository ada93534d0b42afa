//! `tandem merge`: combines the parts of a distributed render into one image.

use crate::console;
use crate::flags::Merge;
use anyhow::Result;
use tandem::{Monitor, Options};

pub fn run(Merge { parts, out, bits }: &Merge) -> Result<()> {
    let options = Options::new().spare_cores(0).monitor(&Monitor::new().on_note(console::note));
    let spp = tandem_api::internal::merge_parts(parts, &out.path, *bits, options)?;
    console::eprint(&format!("saved {}: {spp} spp, from {} parts", out.path.display(), parts.len()));
    Ok(())
}
