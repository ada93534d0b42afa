use crate::{Error, Result};
use std::fmt;
use tandem_net_tracer::{Credentials, RemoteTracer};
use tandem_renderer::{Devices, Notify};

/// A machine that runs `tandem serve`. It needs the Cargo feature `network`. A server that refuses the token or the
/// certificate is an error. One that is not there, or is lost, is noted, and takes part as soon as it is back.
///
/// ```no_run
/// # use tandem::*;
/// let server = Remote::new("render1:7878").token("the same as the server's");
/// let renderer = Renderer::new(Options::new().remote(server))?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Remote {
    address: String,
    credentials: Credentials,
}

impl Remote {
    /// At `HOST:PORT`.
    pub fn new(address: &str) -> Self {
        Self {
            address: address.into(),
            credentials: Credentials { kernel_hash: env!("KERNELS_HASH"), token: None, certificate: None },
        }
    }

    /// What the server has in `TANDEM_TOKEN` or `--token-file`. The user's own server on loopback needs none.
    pub fn token(mut self, token: &str) -> Self {
        self.credentials.token = Some(token.into());
        self
    }

    /// Accepts only a server that has this certificate, in PEM, as well as the token. The link is encrypted either way.
    pub fn tls(mut self, certificate: &[u8]) -> Self {
        self.credentials.certificate = Some(certificate.into());
        self
    }

    pub(crate) fn connect(self, mut devices: Devices, notify: &Notify) -> Result<Devices> {
        let tracers = RemoteTracer::connect(&[self.address], &self.credentials, notify);
        tracers
            .map_err(|error| Error::device(error.into()))?
            .into_iter()
            .for_each(|tracer| devices.add(Box::new(tracer)));
        Ok(devices)
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Remote").field("address", &self.address).finish_non_exhaustive()
    }
}
