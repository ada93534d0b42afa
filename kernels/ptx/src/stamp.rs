//! The comment at the top of the PTX, which says what it was built from.

use std::fmt;

const HASH_PREFIX: &str = "// Hash of the sources: ";
const COMPILER_PREFIX: &str = "// Compiled by ";

pub struct Stamp {
    pub hash: String,
    /// The output of `rustc --version`. Another compiler gives different text for the same sources.
    pub compiler: String,
}

impl Stamp {
    pub fn read(ptx: &str) -> Option<Self> {
        let mut lines = ptx.lines();
        let hash = lines.next()?.strip_prefix(HASH_PREFIX)?.into();
        let compiler = lines.next()?.strip_prefix(COMPILER_PREFIX)?.into();
        Some(Self { hash, compiler })
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{HASH_PREFIX}{}", self.hash)?;
        writeln!(out, "{COMPILER_PREFIX}{}", self.compiler)?;
        writeln!(out, "// Refresh this file with ci/refresh-ptx.")
    }
}
