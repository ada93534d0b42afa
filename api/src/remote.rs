//! Remote render servers.

use crate::{Error, Result};
use std::fmt;
use tandem_net_tracer::{Credentials, RemoteTracer};
use tandem_renderer::{Devices, Notify};

/// A machine that runs `tandem serve`, to use as an extra device. Requires the Cargo feature `network`.
///
/// It is an error if the token or the certificate is rejected. A server that is unreachable, or is lost later, is
/// reported by [`Renderer::take_notes`](crate::Renderer::take_notes), and rejoins as soon as it is back.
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
    pub(crate) address: String,
    credentials: Credentials,
}

impl Remote {
    /// Refers to the server at `HOST:PORT`.
    pub fn new(address: &str) -> Self {
        Self {
            address: address.into(),
            credentials: Credentials { kernel_hash: crate::KERNELS_HASH, token: None, certificate: None },
        }
    }

    /// Sets the access token, which must match the server's `TANDEM_TOKEN` or `--token-file`. A server that the same
    /// user runs on loopback needs none.
    pub fn token(mut self, token: &str) -> Self {
        self.credentials.token = Some(token.into());
        self
    }

    /// Pins the server's certificate, given in PEM. The server must then have it as well as the token. The connection
    /// is encrypted either way.
    pub fn tls(mut self, certificate: &[u8]) -> Self {
        self.credentials.certificate = Some(certificate.into());
        self
    }
}

/// Adds the servers to `devices`. Neighbours with the same credentials are dialled together, so that those which are
/// unreachable share one timeout.
pub(crate) fn connect(remotes: &[Remote], devices: &mut Devices, notify: &Notify) -> Result<()> {
    let has_same_credentials = |a: &Remote, b: &Remote| {
        a.credentials.token == b.credentials.token && a.credentials.certificate == b.credentials.certificate
    };
    for group in remotes.chunk_by(has_same_credentials) {
        let addresses = Vec::from_iter(group.iter().map(|remote| remote.address.clone()));
        let tracers = RemoteTracer::connect(&addresses, &group[0].credentials, notify)
            .map_err(|error| Error::device(error.into()))?;
        for tracer in tracers {
            devices.add(Box::new(tracer));
        }
    }
    Ok(())
}

impl fmt::Debug for Remote {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Remote").field("address", &self.address).finish_non_exhaustive()
    }
}
