//! `ci/refresh-ptx`: compiles the kernels and replaces the committed PTX or, with `--check`, compares it.

use std::error::Error;
use std::process::ExitCode;
use std::{env, fs};
use tandem_ptx::{COMMITTED_PTX, Stamp, compile};

fn main() -> ExitCode {
    match run() {
        Ok(outcome) => {
            println!("{COMMITTED_PTX} {outcome}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<String, Box<dyn Error>> {
    let is_check = match &Vec::from_iter(env::args().skip(1))[..] {
        [] => false,
        [flag] if flag == "--check" => true,
        _ => return Err("usage: ci/refresh-ptx [--check]".into()),
    };
    let fresh = compile(&env::current_dir()?.join("target/ptx"))?;
    let committed = fs::read_to_string(COMMITTED_PTX).unwrap_or_default();
    if committed.lines().eq(fresh.lines()) {
        return Ok("is what the kernels compile to".into());
    }
    if !is_check {
        fs::write(COMMITTED_PTX, fresh)?;
        return Ok("has been refreshed".into());
    }
    if let Some(old) = Stamp::read(&committed)
        && let Some(new) = Stamp::read(&fresh)
        && old.hash == new.hash
        && old.compiler != new.compiler
    {
        return Ok(format!(
            "has the hash of these sources, but its text was not compared: it is from {}, and this is {}",
            old.compiler, new.compiler
        ));
    }
    Err(format!("{COMMITTED_PTX} is not what the kernels compile to: run ci/refresh-ptx and commit the result").into())
}
