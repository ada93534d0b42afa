//! Provides `$OUT_DIR/kernels.ptx`: the committed PTX if it was built from these sources, or else a fresh build by
//! rustc's NVPTX back end.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs, io};

const COMMITTED_PTX: &str = "kernels/kernels.ptx";

/// The sources that the PTX is built from, apart from [`HOST_ONLY`]. Dependencies and profiles are not hashed: `cargo
/// install` may pick other versions, and must still find the committed PTX up to date.
const SOURCES: [&str; 4] = ["build.rs", "bvh/src", "intrinsics/src", "kernels/src"];
const HOST_ONLY: &str = "bvh/src/host";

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

const COMPILE_ERROR_HINT: &str = "The CUDA kernels differ from the committed PTX, and did not compile. They need the source of \
Rust's `core`: run `rustup component add rust-src`. To build without CUDA, use `--no-default-features --features window`.";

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
    let hash = format!("{:016x}", hash_sources()?);
    let mut ptx = String::new();
    // A render server accepts only clients with the same kernel hash.
    println!("cargo::rustc-env=KERNELS_HASH={hash}");
    if env::var_os("CARGO_FEATURE_CUDA").is_some() {
        let stamp = format!("// Generated from the sources with hash {hash}. Refresh it with ci/refresh-ptx.");
        ptx = fs::read_to_string(COMMITTED_PTX).unwrap_or_default();
        if ptx.lines().next() != Some(&stamp) {
            ptx = format!("{stamp}\n{}", compile(&out)?);
        }
    }
    Ok(fs::write(out.join("kernels.ptx"), ptx)?)
}

/// Hashes the sources with FNV-1a, which unlike the standard library's hasher is stable. Carriage returns are skipped.
fn hash_sources() -> io::Result<u64> {
    let mut files = Vec::new();
    for source in SOURCES {
        list_files(source.into(), &mut files)?;
    }
    files.sort();
    let mut hash = 0xcbf2_9ce4_8422_2325_u64;
    for file in files {
        for byte in file.bytes().chain(fs::read(&file)?).filter(|&byte| byte != b'\r') {
            hash = (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
        }
    }
    Ok(hash)
}

/// Collects the `.rs` files under `path`. Paths are hashed too, so they use forward slashes on every system.
fn list_files(path: String, files: &mut Vec<String>) -> io::Result<()> {
    if path.ends_with(".rs") {
        files.push(path);
    } else if path != HOST_ONLY && Path::new(&path).is_dir() {
        for entry in fs::read_dir(&path)? {
            list_files(format!("{path}/{}", entry?.file_name().to_string_lossy()), files)?;
        }
    }
    Ok(())
}

fn compile(out: &Path) -> Result<String, Box<dyn Error>> {
    // Debug and release builds share one folder, `target/ptx`, so that `core` is compiled once.
    let target_dir = out.ancestors().nth(4).unwrap_or(out).join("ptx");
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
        .env("CARGO_ENCODED_RUSTFLAGS", format!("-Ctarget-cpu={TARGET_CPU}"))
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
    // The megakernel has registers only for the ordinary features: see `kernels/src/features.rs`.
    let start = ptx.find(".entry finish_paths(").ok_or("the megakernel is missing")?;
    let body = start..start + ptx[start..].find("\n}\n").ok_or("the megakernel has no end")?;
    let ordinary = ptx[body.clone()].replace("0xffffffff; // features", "0x7f; // ordinary features");
    ptx.replace_range(body, &ordinary);
    Ok(ptx)
}
