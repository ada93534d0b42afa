//! Atomic file writes: to a temporary file, which is then renamed into place.

use crate::{Error, is_descriptor, resolve, temporary};
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufWriter, Cursor, ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

pub trait Sink: Write + Seek {}

impl<T: Write + Seek> Sink for T {}

/// A file that may be written. It is replaced atomically.
#[derive(Clone)]
pub struct Output {
    path: PathBuf,
    is_private: bool,
    may_replace: bool,
}

/// An output that has been written but not yet renamed into place. Dropping it leaves the old file untouched.
pub struct Staged {
    output: Output,
    content: Content,
}

enum Content {
    /// For a pipe, a device or an open descriptor, which cannot be renamed over.
    Buffered(Cursor<Vec<u8>>),
    Temporary {
        file: NamedTempFile,
        target: PathBuf,
    },
}

impl Output {
    pub(crate) fn new(path: &Path) -> Self {
        Self { path: path.into(), is_private: false, may_replace: true }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Makes the file readable only by its owner.
    pub fn private(self) -> Self {
        Self { is_private: true, ..self }
    }

    /// Makes the write fail if the file exists by then.
    pub fn only_if_new(self) -> Self {
        Self { may_replace: false, ..self }
    }

    pub fn check_writable(&self) -> Result<(), Error> {
        self.open().map(drop).map_err(|cause| Error::cannot_write(&self.path, cause))
    }

    pub fn write(&self, bytes: &[u8]) -> Result<(), Error> {
        self.write_with(|sink| sink.write_all(bytes))
    }

    pub fn write_with<E: Display>(&self, fill: impl FnOnce(&mut dyn Sink) -> Result<(), E>) -> Result<(), Error> {
        self.stage(fill)?.commit()
    }

    /// Writes without committing, so that no file of a set is replaced until all have been written.
    pub fn stage<E: Display>(&self, fill: impl FnOnce(&mut dyn Sink) -> Result<(), E>) -> Result<Staged, Error> {
        let failed = |cause: io::Error| Error::cannot_write(&self.path, cause);
        let fill = |sink: &mut dyn Sink| fill(sink).map_err(|cause| Error::cannot_write(&self.path, cause));
        let mut content = self.open().map_err(failed)?;
        match &mut content {
            Content::Buffered(buffer) => fill(buffer)?,
            Content::Temporary { file, .. } => {
                let mut writer = BufWriter::with_capacity(1 << 20, file.as_file());
                fill(&mut writer)?;
                writer.flush().and_then(|()| file.as_file().sync_all()).map_err(failed)?;
            }
        }
        Ok(Staged { output: self.clone(), content })
    }

    fn open(&self) -> io::Result<Content> {
        let names_a_folder = self.path.to_string_lossy().ends_with(std::path::is_separator);
        let permissions = match fs::metadata(&self.path) {
            Ok(old) if old.is_dir() => return Err(io::Error::other("it is a folder")),
            Ok(old) if !old.is_file() || is_descriptor(&self.path) => return Ok(Content::Buffered(Cursor::default())),
            Ok(old) if old.permissions().readonly() => return Err(io::Error::other("it is read-only")),
            Ok(old) => Some(old.permissions()),
            Err(error) if error.kind() == ErrorKind::NotFound && !names_a_folder => None,
            Err(error) => return Err(error),
        };
        let target = resolve(&self.path);
        let folder = target.parent().filter(|folder| folder.is_dir());
        let folder = folder.ok_or_else(|| io::Error::other("its folder does not exist"))?;
        let file = temporary::create_in(folder, &target, self.is_private)?;
        if let Some(permissions) = permissions
            && !self.is_private
        {
            // Not every file system has permissions.
            let _ = file.as_file().set_permissions(permissions);
        }
        Ok(Content::Temporary { file, target })
    }
}

impl Staged {
    pub fn commit(self) -> Result<(), Error> {
        let Output { path, may_replace, .. } = &self.output;
        let committed = match self.content {
            // Reopening stdout would give it a separate offset, and the next message would overwrite this output.
            Content::Buffered(buffer) if path == "/dev/stdout" => io::stdout().write_all(buffer.get_ref()),
            Content::Buffered(buffer) => {
                File::options().append(true).open(path).and_then(|mut stream| stream.write_all(buffer.get_ref()))
            }
            Content::Temporary { file, target } => {
                let renamed = if *may_replace { file.persist(target) } else { file.persist_noclobber(target) };
                renamed.map(drop).map_err(|failure| failure.error)
            }
        };
        committed.map_err(|cause| Error::cannot_write(path, cause))
    }
}
