use tandem_tiles::TracerError;

/// A client trusts one certificate, whatever host it is at, so all have this name.
pub const NAME: &str = "tandem";

/// Both in PEM.
pub struct SelfSigned {
    pub certificate: String,
    pub key: String,
}

impl SelfSigned {
    pub fn new() -> Result<Self, TracerError> {
        let made = rcgen::generate_simple_self_signed([NAME.to_string()]);
        let made = made.map_err(|error| TracerError(format!("cannot make a certificate: {error}")))?;
        Ok(Self { certificate: made.cert.pem(), key: made.signing_key.serialize_pem() })
    }
}
