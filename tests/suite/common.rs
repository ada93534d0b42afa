//! Helpers for tests that run the `tandem` binary.

use std::fs;
use std::process::Command;
use tempfile::TempDir;

/// A temporary directory to run `tandem` in.
pub struct TestDir(pub TempDir);

impl TestDir {
    pub fn with(files: &[(&str, &[u8])]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, bytes) in files {
            fs::write(folder.path().join(name), bytes).unwrap();
        }
        Self(folder)
    }

    /// A `tandem` command that sees no display and no GPU, whatever the machine has.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tandem"));
        command
            .args(arguments.split_whitespace())
            .current_dir(&self.0)
            .env_remove("DISPLAY")
            .env("CUDA_VISIBLE_DEVICES", "-1")
            .env("VK_DRIVER_FILES", "none");
        command
    }

    /// Runs `tandem`, and returns its exit status and standard error.
    pub fn run(&self, arguments: &str) -> (i32, String) {
        let output = self.command(arguments).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    /// Renders on the CPU, and returns linear radiance with the bottom row first. Panics on any warning.
    pub fn render(&self, arguments: &str) -> Vec<[f32; 3]> {
        let (status, stderr) = self.run(&format!("{arguments} --device cpu --screenshot out.pfm"));
        assert!(status == 0 && !stderr.contains("warning"), "{stderr}");
        self.read_pfm("out.pfm")
    }

    /// Like [`Self::render`], on the machine's GPUs.
    pub fn render_on_gpu(&self, arguments: &str) -> Vec<[f32; 3]> {
        let mut command = self.command(&format!("{arguments} --device cuda --screenshot out.pfm"));
        let output = command.env_remove("CUDA_VISIBLE_DEVICES").output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        self.read_pfm("out.pfm")
    }

    pub fn read_pfm(&self, name: &str) -> Vec<[f32; 3]> {
        let bytes = self.read(name);
        let values = bytes.splitn(4, |&byte| byte == b'\n').last().unwrap().as_chunks().0;
        values.as_chunks().0.iter().map(|pixel| pixel.map(f32::from_le_bytes)).collect()
    }
}

/// The mean of the red channel.
pub fn mean(image: &[[f32; 3]]) -> f64 {
    image.iter().map(|pixel| f64::from(pixel[0])).sum::<f64>() / image.len() as f64
}
