//! The default token of a loopback server. It is kept in a file that only its user can read, where that user's clients
//! find it.

use ring::rand::{SystemRandom, generate};
use std::error::Error;
use std::fs;
use std::path::PathBuf;
use tandem_output::Guard;

pub fn path() -> Option<PathBuf> {
    Some(tandem_output::state_folder()?.join("token"))
}

/// `None` if there is none, or if other users could have read it.
pub fn read() -> Option<String> {
    let path = path()?;
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&fs::metadata(&path).ok()?) & 0o077 != 0 {
        return None;
    }
    Some(fs::read_to_string(path).ok()?.trim().into())
}

/// All of a user's servers share one token.
pub fn read_or_create() -> Result<String, Box<dyn Error>> {
    let advice = "give it a token, in TANDEM_TOKEN or --token-file";
    let path = path().ok_or(format!("there is no home folder to keep a token in; {advice}"))?;
    if path.symlink_metadata().is_err() {
        let random: [u8; 32] = generate(&SystemRandom::new()).map_err(|_| "there are no random numbers")?.expose();
        let token = String::from_iter(random.map(|byte| format!("{byte:02x}")));
        let created = tandem_output::create_private_folder(path.parent().unwrap_or(&path))
            .and_then(|()| Guard::default().claim(&path, "the token"))
            .and_then(|output| output.private().only_if_new().write(token.as_bytes()));
        // Another server may have created it first.
        if let (Err(error), false) = (created, path.exists()) {
            return Err(format!("{error}; {advice}").into());
        }
    }
    Ok(read().ok_or(format!("{}: must be readable by its owner alone; delete it", path.display()))?)
}
