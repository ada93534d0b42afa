//! The flags that select this machine's devices, and remote ones.

use super::parse::parse_address;
use anyhow::{Result, ensure};
use clap::{Args, value_parser};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use tandem::Options;
use tandem_renderer::{DeviceChoice, Hardware, InstructionSet};
use tandem_world::limits;
#[cfg(feature = "network")]
use {std::path::Path, tandem::Remote, tandem_formats::document};

#[cfg(feature = "network")]
const MAX_TOKEN_BYTES: usize = 1024;
const HEADING: &str = "Other machines";

#[derive(Args, Clone)]
pub struct Machine {
    /// auto (every usable device), cpu, cuda or vulkan (all such GPUs and no CPU), hybrid, none, or a list such as cuda:0,cuda:2 or cpu,vulkan:1
    #[arg(long)]
    pub device: Option<DeviceChoice>,

    /// CPU threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=i64::from(limits::THREADS)))]
    pub threads: Option<u16>,

    /// Use the baseline SIMD code, even where AVX2 or AVX-512 is available
    #[arg(long)]
    pub portable: bool,
}

#[derive(Args, Clone)]
pub struct Remotes {
    /// Also render on this `tandem serve`. It may be given several times
    #[arg(long = "remote", value_name = "HOST:PORT", help_heading = HEADING, value_parser = parse_address)]
    pub addresses: Vec<String>,

    /// A file with the servers' token [default: the variable TANDEM_TOKEN; your own servers on this machine need none]
    #[arg(long, value_name = "FILE", help_heading = HEADING, requires = "addresses")]
    token_file: Option<PathBuf>,

    /// Accept only servers that also have one of the certificates in this file
    #[arg(long, value_name = "FILE", help_heading = HEADING, requires = "addresses")]
    tls: Option<PathBuf>,
}

impl Machine {
    pub fn hardware(&self) -> Hardware {
        let requested = self.threads.and_then(|threads| NonZeroUsize::new(threads.into()));
        Hardware {
            threads: requested.or(std::thread::available_parallelism().ok()).unwrap_or(NonZeroUsize::MIN),
            instructions: if self.portable { InstructionSet::Portable } else { InstructionSet::detect() },
            ptx: tandem_api::PTX,
        }
    }

    /// Returns the library's options for these flags, but for `--device`, whose default is the scene's.
    pub fn options(&self, remotes: &Remotes) -> Result<Options> {
        let has_local_device = self.device.as_ref().is_none_or(|choice| choice.kind.is_some());
        ensure!(has_local_device || !remotes.addresses.is_empty(), "--device none needs a --remote to draw with");
        let options = match self.threads {
            Some(threads) => Options::new().threads(threads.into()),
            None => Options::new().spare_cores(0),
        };
        remotes.add_to(options.portable(self.portable))
    }
}

impl Remotes {
    pub fn input_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.token_file.iter().chain(&self.tls)
    }

    #[cfg(feature = "network")]
    fn add_to(&self, mut options: Options) -> Result<Options> {
        if self.addresses.is_empty() {
            return Ok(options);
        }
        let token = read_token(self.token_file.as_deref())?;
        let certificate = self.tls.as_deref().map(read_certificate).transpose()?;
        for (index, address) in self.addresses.iter().enumerate() {
            ensure!(!self.addresses[..index].contains(address), "--remote {address} is given twice");
            let mut remote = Remote::new(address);
            if let Some(token) = &token {
                remote = remote.token(token);
            }
            if let Some(certificate) = &certificate {
                remote = remote.tls(certificate);
            }
            options = options.remote(remote);
        }
        Ok(options)
    }

    #[cfg(not(feature = "network"))]
    fn add_to(&self, options: Options) -> Result<Options> {
        ensure!(self.addresses.is_empty(), "this program was built without the `network` feature");
        Ok(options)
    }
}

/// Reads the token from `file`, or else from `TANDEM_TOKEN`. It is not a flag, because other users can see a command
/// line.
#[cfg(feature = "network")]
pub fn read_token(file: Option<&Path>) -> Result<Option<String>> {
    let text = match file {
        Some(file) => Some(document::decode(file, &document::read(file)?)?.into_owned()),
        None => std::env::var("TANDEM_TOKEN").ok().filter(|token| !token.is_empty()),
    };
    let token = text.map(|text| text.trim().to_string());
    ensure!(
        token.as_ref().is_none_or(|token| token.len() <= MAX_TOKEN_BYTES),
        "a token has at most {MAX_TOKEN_BYTES} bytes"
    );
    Ok(token)
}

#[cfg(feature = "network")]
pub fn read_certificate(file: &Path) -> Result<Vec<u8>> {
    let text = document::decode(file, &document::read(file)?)?.into_owned();
    ensure!(text.contains("-----BEGIN CERTIFICATE-----"), "{}: has no certificate in PEM", file.display());
    Ok(text.into())
}
