//! From the flags to a server, or to tracers that call one.

use super::{Remotes, Serve};
use crate::console;
use anyhow::{Result, ensure};
use std::path::Path;
use std::sync::Arc;
use tandem_net_tracer::{Access, Notify, Offering, RemoteTracer, SelfSigned, Server};
use tandem_output::Guard;
use tandem_renderer::{Devices, Team};
use tandem_tiles::Tracer;
use tandem_world::{Device, document};

const KERNELS: &str = env!("KERNELS_HASH");
const LONGEST_TOKEN: usize = 1024;

/// It is no flag, since other users can see those.
fn token(file: Option<&Path>) -> Result<Option<String>> {
    let text = match file {
        Some(file) => Some(document::decode(file, document::read(file)?)?),
        None => std::env::var("TANDEM_TOKEN").ok().filter(|token| !token.is_empty()),
    };
    let token = text.map(|text| text.trim().to_string());
    ensure!(
        token.as_ref().is_none_or(|token| token.len() <= LONGEST_TOKEN),
        "a token has at most {LONGEST_TOKEN} bytes"
    );
    Ok(token)
}

fn read_certificate(file: &Path) -> Result<Vec<u8>> {
    let text = document::decode(file, document::read(file)?)?;
    ensure!(text.contains("-----BEGIN CERTIFICATE-----"), "{}: has no certificate in PEM", file.display());
    Ok(text.into())
}

impl Remotes {
    pub fn join(&self, devices: &mut Devices) -> Result<()> {
        if let Some(twice) = (0..self.addresses.len()).find(|&at| self.addresses[..at].contains(&self.addresses[at])) {
            anyhow::bail!("--remote {} is given twice", self.addresses[twice]);
        }
        if !self.addresses.is_empty() {
            let (token, certificate) =
                (token(self.token_file.as_deref())?, self.tls.as_deref().map(read_certificate).transpose()?);
            devices.is_patient = self.watcher.is_some();
            let notify: Notify = match self.watcher.clone() {
                Some(window) => Arc::new(move |note| drop(window.send(note.into()))),
                None => Arc::new(console::note),
            };
            let remotes =
                RemoteTracer::connect(&self.addresses, &Access { kernels: KERNELS, token, certificate }, &notify)?;
            remotes.into_iter().for_each(|remote| devices.add(Box::new(remote)));
        }
        Ok(())
    }
}

fn identity(file: &Path) -> Result<Vec<u8>> {
    if file.symlink_metadata().is_err() {
        let (SelfSigned { certificate, key }, public) = (SelfSigned::new()?, file.with_extension("crt"));
        ensure!(
            public != file && !public.exists(),
            "{}: is needed for the certificate; name another file with --tls",
            public.display()
        );
        let mut guard = Guard::default();
        let private = guard.claim(file, "--tls")?.private().only_if_new();
        guard.claim(&public, "--tls")?.only_if_new().write(certificate.as_bytes())?;
        private.write((certificate + &key).as_bytes())?;
        console::say(&format!(
            "made {}; give each client a copy of {}, for its --tls",
            file.display(),
            public.display()
        ));
    }
    read_certificate(file)
}

pub fn serve(flags: &Serve) -> Result<()> {
    let (hardware, choice) = (flags.machine.hardware(), flags.machine.device.clone().unwrap_or(Device::Auto.into()));
    // This also has the driver compile the kernels, so that no client waits for that.
    let names = hardware.open(choice.clone(), Arc::new(console::note))?.names();
    ensure!(!names.is_empty(), "--device none leaves nothing to offer");
    // That there is no GPU has been said.
    let choice = if names == ["cpu"] { Device::Cpu.into() } else { choice };
    let open =
        move || Ok(Box::new(Team::new(hardware.open(choice.clone(), Arc::new(console::note))?)) as Box<dyn Tracer>);
    let offering = Offering {
        open: Box::new(open),
        kernels: KERNELS,
        token: token(flags.token_file.as_deref())?,
        identity: flags.tls.as_deref().map(identity).transpose()?,
        most_clients: flags.clients,
        most_bytes: (flags.memory as usize).saturating_mul(1 << 20),
        log: Arc::new(console::say),
        after_client: crate::allocator::return_free_memory,
    };
    let server = Server::bind(&flags.listen, offering)?;
    console::say(&format!("serving {} on {}", names.join(", "), server.address));
    Ok(server.run()?)
}
