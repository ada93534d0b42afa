//! Flags for rendering on remote machines, and for serving this machine's devices.

#[cfg(feature = "network")]
mod start;

#[cfg(feature = "network")]
pub use start::serve;

use crate::flags::Machine;
use clap::{Args, value_parser};
use std::path::PathBuf;

const HEADING: &str = "Other machines";

#[derive(Args, Clone)]
pub struct Remotes {
    /// Draw with this `tandem serve` too. It may be given several times
    #[arg(long = "remote", value_name = "HOST:PORT", help_heading = HEADING, value_parser = parse_address)]
    pub addresses: Vec<String>,

    /// A file with their token [default: the variable TANDEM_TOKEN; your own servers on this machine need none]
    #[arg(long, value_name = "FILE", help_heading = HEADING, requires = "addresses")]
    token_file: Option<PathBuf>,

    /// Accept only servers that also have one of the certificates in this file
    #[arg(long, value_name = "FILE", help_heading = HEADING, requires = "addresses")]
    tls: Option<PathBuf>,

    /// Set by the window, which shows servers connecting and disconnecting, and waits for them indefinitely.
    #[arg(skip)]
    #[cfg(any(feature = "network", feature = "window"))]
    pub watcher: Option<std::sync::mpsc::Sender<String>>,
}

#[derive(Args)]
pub struct Serve {
    /// Any address but loopback needs a token. Port 0 picks one that is free
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7878", value_parser = parse_address)]
    listen: String,

    /// A file with the token that clients must have [default: the variable TANDEM_TOKEN, or on loopback one that only you can read]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,

    /// Use the key and certificate in this file, not new ones. If it is not there it is made, with a .crt for the clients
    #[arg(long, value_name = "FILE")]
    tls: Option<PathBuf>,

    /// Clients at a time
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = value_parser!(u16).range(1..=256))]
    clients: u16,

    /// For all of their scenes, and the cache
    #[arg(long, value_name = "MIB", default_value_t = 4096, value_parser = value_parser!(u32).range(1..))]
    memory: u32,

    #[command(flatten)]
    pub machine: Machine,
}

impl Remotes {
    pub fn input_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.token_file.iter().chain(&self.tls)
    }
}

fn parse_address(text: &str) -> Result<String, &'static str> {
    let is_host = |host: &str| {
        let is_name = host.chars().all(|character| character.is_ascii_alphanumeric() || ".-_".contains(character));
        (is_name && !host.is_empty()) || text.parse::<std::net::SocketAddrV6>().is_ok()
    };
    let is_address = text.rsplit_once(':').is_some_and(|(host, port)| is_host(host) && port.parse::<u16>().is_ok());
    is_address.then(|| text.into()).ok_or("expected a host and a port, such as render1:7878 or [::1]:7878")
}

#[cfg(not(feature = "network"))]
const NOT_BUILT: &str = "this program was built without the `network` feature";

#[cfg(not(feature = "network"))]
impl Remotes {
    pub fn connect(&self, _: &mut tandem_renderer::Devices) -> anyhow::Result<()> {
        anyhow::ensure!(self.addresses.is_empty(), NOT_BUILT);
        Ok(())
    }
}

#[cfg(not(feature = "network"))]
pub fn serve(_: &Serve) -> anyhow::Result<()> {
    anyhow::bail!(NOT_BUILT)
}
