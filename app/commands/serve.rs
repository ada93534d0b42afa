//! `tandem serve`: offers this machine's devices to others.

use crate::console;
use crate::flags::{Serve, read_certificate, read_token};
use anyhow::{Result, ensure};
use std::path::Path;
use std::sync::Arc;
use tandem_api::KERNELS_HASH;
use tandem_net_tracer::{SelfSigned, Server, ServerConfig};
use tandem_output::Guard;
use tandem_renderer::MultiDevice;
use tandem_tiles::Tracer;
use tandem_world::settings::Device;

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

pub fn run(flags: &Serve) -> Result<()> {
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
