//! Pipes raw frames to the user's `ffmpeg`.

use super::{ENCODED, VideoFormat, VideoSettings};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

const MISSING: &str = "this format needs the program ffmpeg, which is not on the PATH; install it, or write a .gif or \
    numbered pictures";
/// Subsampled chroma needs an even size. Players take untagged video for BT.601 or BT.709, depending on its size.
const COLOR_ARGUMENTS: &str = "-vf scale=ceil(iw/2)*2:ceil(ih/2)*2:out_color_matrix=bt709:flags=lanczos+accurate_rnd \
    -colorspace bt709 -color_primaries bt709 -color_trc iec61966-2-1 -color_range tv";

pub struct Ffmpeg {
    process: Child,
    log: PathBuf,
}

impl Ffmpeg {
    /// Encodes into `folder`.
    pub fn start(folder: &Path, settings: VideoSettings) -> io::Result<Self> {
        let VideoSettings { format, size: [width, height], fps, is_transparent } = settings;
        let input = format!("-loglevel error -f rawvideo -pix_fmt rgba -s {width}x{height} -r {fps} -i pipe:0");
        let codec = match format {
            VideoFormat::WebM if is_transparent => "-c:v libvpx-vp9 -crf 20 -b:v 0 -row-mt 1 -pix_fmt yuva420p",
            VideoFormat::WebM => "-c:v libvpx-vp9 -crf 20 -b:v 0 -row-mt 1 -pix_fmt yuv420p",
            _ => "-c:v libx264 -crf 15 -pix_fmt yuv420p -movflags +faststart",
        };
        let log = folder.join("log");
        let mut command = Command::new("ffmpeg");
        command.args([&input, COLOR_ARGUMENTS, codec].into_iter().flat_map(str::split_whitespace));
        command.args(["-f", format.extension(), ENCODED]).current_dir(folder);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(File::create(&log)?);
        // Otherwise Ctrl-C would end it too, and the frames so far would be lost.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        match command.spawn() {
            Ok(process) => Ok(Self { process, log }),
            Err(error) if error.kind() == ErrorKind::NotFound => Err(io::Error::other(MISSING)),
            Err(error) => Err(io::Error::other(format!("ffmpeg cannot be started: {error}"))),
        }
    }

    pub fn add_frame(&mut self, rgba: &[u8]) -> io::Result<()> {
        let written = self.process.stdin.as_mut().ok_or(ErrorKind::BrokenPipe)?.write_all(rgba);
        // If it has ended, its own message says more than a broken pipe does.
        written.or_else(|error| self.finish().and(Err(error)))
    }

    pub fn finish(&mut self) -> io::Result<()> {
        // This also closes its input.
        let status = self.process.wait()?;
        if status.success() {
            return Ok(());
        }
        let log = fs::read(&self.log)?;
        Err(io::Error::other(format!("ffmpeg has failed ({status}): {}", String::from_utf8_lossy(&log).trim())))
    }
}

impl Drop for Ffmpeg {
    fn drop(&mut self) {
        // Both do nothing if it has finished.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
