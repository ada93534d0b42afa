//! Starts a server, or connects to remote ones, as the flags specify.

use super::{Remotes, Serve};
use crate::console;
use anyhow::{Result, ensure};
use std::path::Path;
use std::sync::Arc;
use tandem_formats::document;
use tandem_net_tracer::{Credentials, Notify, RemoteTracer, SelfSigned, Server, ServerConfig};
use tandem_output::Guard;
use tandem_renderer::{Devices, MultiDevice};
use tandem_tiles::Tracer;
use tandem_world::Device;

use tandem_api::KERNELS_HASH;
const MAX_TOKEN_BYTES: usize = 1024;

/// Reads the token from `file`, or else from `TANDEM_TOKEN`. It is not a flag, because other users can see a command
/// line.
fn read_token(file: Option<&Path>) -> Result<Option<String>> {
    let text = match file {
        Some(file) => Some(document::decode(file, document::read(file)?)?),
        None => std::env::var("TANDEM_TOKEN").ok().filter(|token| !token.is_empty()),
    };
    let token = text.map(|text| text.trim().to_string());
    ensure!(
        token.as_ref().is_none_or(|token| token.len() <= MAX_TOKEN_BYTES),
        "a token has at most {MAX_TOKEN_BYTES} bytes"
    );
    Ok(token)
}

fn read_certificate(file: &Path) -> Result<Vec<u8>> {
    let text = document::decode(file, document::read(file)?)?;
    ensure!(text.contains("-----BEGIN CERTIFICATE-----"), "{}: has no certificate in PEM", file.display());
    Ok(text.into())
}

impl Remotes {
    pub fn connect(&self, devices: &mut Devices) -> Result<()> {
        if let Some(duplicate) =
            (0..self.addresses.len()).find(|&index| self.addresses[..index].contains(&self.addresses[index]))
        {
            anyhow::bail!("--remote {} is given twice", self.addresses[duplicate]);
        }
        if !self.addresses.is_empty() {
            let token = read_token(self.token_file.as_deref())?;
            let certificate = self.tls.as_deref().map(read_certificate).transpose()?;
            devices.waits_for_servers = self.watcher.is_some();
            let notify: Notify = match self.watcher.clone() {
                Some(window) => Arc::new(move |message| drop(window.send(message.into()))),
                None => Arc::new(console::note),
            };
            let remotes = RemoteTracer::connect(
                &self.addresses,
                &Credentials { kernel_hash: KERNELS_HASH, token, certificate },
                &notify,
            )?;
            for remote in remotes {
                devices.add(Box::new(remote));
            }
        }
        Ok(())
    }
}

/// Reads the server's key and certificate. If the file is missing, first creates a self-signed pair, and a `.crt` copy
/// of the certificate for the clients.
fn load_or_create_identity(file: &Path) -> Result<Vec<u8>> {
    if file.symlink_metadata().is_err() {
        let SelfSigned { certificate, key } = SelfSigned::new()?;
        let certificate_path = file.with_extension("crt");
        ensure!(
            certificate_path != file && !certificate_path.exists(),
            "{}: is needed for the certificate; name another file with --tls",
            certificate_path.display()
        );
        let mut guard = Guard::default();
        let key_output = guard.claim(file, "--tls")?.private().only_if_new();
        guard.claim(&certificate_path, "--tls")?.only_if_new().write(certificate.as_bytes())?;
        key_output.write((certificate + &key).as_bytes())?;
        console::eprint(&format!(
            "made {}; give each client a copy of {}, for its --tls",
            file.display(),
            certificate_path.display()
        ));
    }
    read_certificate(file)
}

pub fn serve(flags: &Serve) -> Result<()> {
    let hardware = flags.machine.hardware();
    let choice = flags.machine.device.clone().unwrap_or(Device::Auto.into());
    // Opening the devices also makes the driver compile the kernels, so that no client has to wait for that.
    let names = hardware.open(choice.clone(), Arc::new(console::note))?.names();
    ensure!(!names.is_empty(), "--device none leaves nothing to offer");
    // If there is no GPU, that has just been reported. Do not report it again for each client.
    let choice = if names == ["cpu"] { Device::Cpu.into() } else { choice };
    let open = move || {
        Ok(Box::new(MultiDevice::new(hardware.open(choice.clone(), Arc::new(console::note))?)) as Box<dyn Tracer>)
    };
    let config = ServerConfig {
        open_tracer: Box::new(open),
        kernel_hash: KERNELS_HASH,
        token: read_token(flags.token_file.as_deref())?,
        identity: flags.tls.as_deref().map(load_or_create_identity).transpose()?,
        max_clients: flags.clients,
        max_bytes: (flags.memory as usize).saturating_mul(1 << 20),
        log: Arc::new(console::eprint),
        after_client: crate::allocator::release_free_memory,
    };
    let server = Server::bind(&flags.listen, config)?;
    console::eprint(&format!("serving {} on {}", names.join(", "), server.address));
    Ok(server.run()?)
}
