//! TLS configuration for the client and the server.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::version::TLS13;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, ServerConfig, SignatureScheme};
use std::error::Error;
use std::sync::Arc;
use tandem_tiles::TracerError;
use tokio_rustls::{TlsAcceptor, TlsConnector};

/// The subject name of every certificate, since a client trusts a certificate regardless of the host.
pub const NAME: &str = "tandem";

/// A certificate and its key, both in PEM.
pub struct SelfSigned {
    pub certificate: String,
    pub key: String,
}

impl SelfSigned {
    pub fn new() -> Result<Self, TracerError> {
        let generated = rcgen::generate_simple_self_signed([NAME.to_string()]);
        let generated = generated.map_err(|error| TracerError(format!("cannot make a certificate: {error}")))?;
        Ok(Self { certificate: generated.cert.pem(), key: generated.signing_key.serialize_pem() })
    }
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds quickly with only a C compiler")]
fn provider() -> CryptoProvider {
    ring::default_provider()
}

/// `identity` is a certificate and its key, in PEM. Without it, a self-signed one is generated for this run.
pub fn acceptor(identity: Option<&[u8]>) -> Result<TlsAcceptor, Box<dyn Error>> {
    let pem = match identity {
        Some(pem) => pem.to_vec(),
        None => SelfSigned::new().map(|generated| (generated.certificate + &generated.key).into_bytes())?,
    };
    let certificates = CertificateDer::pem_slice_iter(&pem).collect::<Result<_, _>>()?;
    let mut config = ServerConfig::builder_with_provider(provider().into())
        .with_protocol_versions(&[&TLS13])?
        .with_no_client_auth()
        .with_single_cert(certificates, PrivateKeyDer::from_pem_slice(&pem)?)?;
    // Sessions are long, so resuming one would save nothing.
    config.send_tls13_tickets = 0;
    Ok(Arc::new(config).into())
}

/// If `trusted` certificates are given, in PEM, the server must present one of them in addition to proving the token.
pub fn connector(trusted: Option<&[u8]>) -> Result<TlsConnector, Box<dyn Error>> {
    let provider = provider();
    let any_certificate = AnyCertificate(provider.signature_verification_algorithms);
    let builder = ClientConfig::builder_with_provider(provider.into()).with_protocol_versions(&[&TLS13])?;
    let builder = match trusted {
        Some(pem) => {
            let mut roots = RootCertStore::empty();
            for certificate in CertificateDer::pem_slice_iter(pem) {
                roots.add(certificate?)?;
            }
            builder.with_root_certificates(roots)
        }
        None => builder.dangerous().with_custom_certificate_verifier(Arc::new(any_certificate)),
    };
    Ok(Arc::new(builder.with_no_client_auth()).into())
}

/// Checks only that the server holds its certificate's key. The token proof is what authenticates it.
#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
