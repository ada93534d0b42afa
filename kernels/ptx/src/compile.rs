//! Compiles the kernels with rustc's NVPTX back end.

use crate::{Stamp, hash_sources};
use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// Turing. The driver compiles this PTX for any later card too.
const TARGET_CPU: &str = "sm_75";

/// Inline and unroll everything. On a GPU, calls and dynamically indexed or selected arrays spill to local memory.
const LLVM_OPTIONS: [&str; 4] = [
    "-inline-threshold=1000000",
    "-locally-hot-callsite-threshold=1000000",
    "-unroll-threshold=2000",
    "-sink-common-insts=false",
];

/// Register limits (`.maxnreg`), which Rust has no attribute for. At 64 registers a multiprocessor holds 32 warps,
/// which hide each other's memory latency.
const MAX_REGISTERS: [(&str, u32); 2] = [("trace_paths", 64), ("trace_shadows", 64)];

const COMPILE_ERROR_HINT: &str = "The GPU kernels differ from the committed PTX, and did not compile. They need the source of \
Rust's `core`: run `rustup component add rust-src`. To build without GPUs, use `--no-default-features --features window`.";

/// Builds only the kernels, in `target_dir`, which must be absolute. Returns their PTX, headed by its [`Stamp`].
pub fn compile(target_dir: &Path) -> Result<String, Box<dyn Error>> {
    let stamp = Stamp { hash: hash_sources()?, compiler: compiler_version()? };
    let assembly = target_dir.join("kernels.ptx");
    let status = Command::new(env::var_os("CARGO").ok_or("Cargo sets CARGO")?)
        .args(["rustc", "--package=tandem-kernels", "--profile=ptx", "--crate-type=staticlib"])
        .args(["--target=nvptx64-nvidia-cuda", "-Zbuild-std=core", "--target-dir"])
        .arg(target_dir)
        .arg("--")
        .args(LLVM_OPTIONS.map(|option| format!("-Cllvm-args={option}")))
        .arg(format!("--emit=asm={}", assembly.display()))
        // The target is unstable. This enables it on a stable compiler, for this build only.
        .env("RUSTC_BOOTSTRAP", "1")
        // A jump table would keep its unreachable cases, as traps.
        .env("CARGO_ENCODED_RUSTFLAGS", format!("-Ctarget-cpu={TARGET_CPU}\x1f-Cjump-tables=no"))
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    if !status.success() {
        return Err(COMPILE_ERROR_HINT.into());
    }
    let mut ptx = fs::read_to_string(assembly)?;
    for (kernel, registers) in MAX_REGISTERS {
        let entry = ptx.find(&format!(".entry {kernel}(")).ok_or("a kernel is missing")?;
        let body = entry + ptx[entry..].find('{').ok_or("a kernel has no body")?;
        ptx.insert_str(body, &format!(".maxnreg {registers}\n"));
    }
    Ok(format!("{stamp}{ptx}"))
}

fn compiler_version() -> Result<String, Box<dyn Error>> {
    let output = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into())).arg("--version").output()?;
    Ok(String::from_utf8(output.stdout)?.trim().into())
}
