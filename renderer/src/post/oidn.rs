//! Intel Open Image Denoise, loaded at run time through its C API.

use libloading::Library;
use std::error::Error;
use std::ffi::{CStr, OsString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::{env, fs, ptr};
use tandem_tiles::StopToken;

const ENV_VAR: &str = "TANDEM_OIDN";
const LIBRARY_NAME: &str = cfg_select! {
    target_os = "windows" => "OpenImageDenoise.dll",
    target_os = "macos" => "libOpenImageDenoise.2.dylib",
    _ => "libOpenImageDenoise.so.2",
};
const DEVICE_CPU: c_int = 1;
const FLOAT3: c_int = 3;
/// Approximate memory limit, which OIDN meets by tiling.
const MAX_MEGABYTES: c_int = 400;
const INPUTS: [&CStr; 3] = [c"color", c"albedo", c"normal"];

/// Where a package puts the library, relative to the program's folder: the `.deb`, then the tarball.
const BUNDLE_FOLDERS: [&str; 2] = ["../lib/tandem", "lib"];

/// The library's filters.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// `RT`, which takes colour, albedo and normal.
    Picture,
    /// `RTLightmap`, which takes irradiance alone.
    Lightmap,
}

type Handle = *mut c_void;
type ProgressMonitor = unsafe extern "C" fn(*const StopToken, f64) -> bool;

/// # Safety
/// `stop` must be valid.
unsafe extern "C" fn should_continue(stop: *const StopToken, _fraction: f64) -> bool {
    // SAFETY: guaranteed by the caller.
    !unsafe { &*stop }.is_requested()
}

macro_rules! api {
    ($($name:ident = $symbol:literal($($argument:ty),*) $(-> $result:ty)?;)+) => {
        struct Api {
            $($name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)+
        }

        impl Api {
            fn load(library: &'static Library) -> Result<Self, String> {
                Ok(Self {
                    // SAFETY: this is the function's signature in version 2 of the API.
                    $($name: *unsafe { library.get($symbol) }.map_err(|_| format!("the library has no {}", $symbol))?,)+
                })
            }
        }
    };
}

api! {
    new_device = "oidnNewDevice"(c_int) -> Handle;
    new_cuda_device = "oidnNewCUDADevice"(*const c_int, *const Handle, c_int) -> Handle;
    set_device_int = "oidnSetDeviceInt"(Handle, *const c_char, c_int);
    commit_device = "oidnCommitDevice"(Handle);
    get_error = "oidnGetDeviceError"(Handle, *mut *const c_char) -> c_int;
    release_device = "oidnReleaseDevice"(Handle);
    new_buffer = "oidnNewBuffer"(Handle, usize) -> Handle;
    write_buffer = "oidnWriteBuffer"(Handle, usize, usize, *const c_void);
    read_buffer = "oidnReadBuffer"(Handle, usize, usize, *mut c_void);
    release_buffer = "oidnReleaseBuffer"(Handle);
    new_filter = "oidnNewFilter"(Handle, *const c_char) -> Handle;
    set_image = "oidnSetFilterImage"(Handle, *const c_char, Handle, c_int, usize, usize, usize, usize, usize);
    set_shared_image = "oidnSetSharedFilterImage"(Handle, *const c_char, *mut c_void, c_int, usize, usize, usize, usize, usize);
    set_filter_int = "oidnSetFilterInt"(Handle, *const c_char, c_int);
    set_filter_bool = "oidnSetFilterBool"(Handle, *const c_char, bool);
    set_monitor = "oidnSetFilterProgressMonitorFunction"(Handle, Option<ProgressMonitor>, *const StopToken);
    commit_filter = "oidnCommitFilter"(Handle);
    execute = "oidnExecuteFilter"(Handle);
    release_filter = "oidnReleaseFilter"(Handle);
}

/// Clones share one device, which is opened for the first image and kept.
#[derive(Clone)]
pub struct Oidn(Arc<Mutex<State>>);

struct State {
    /// Never unloaded, because it runs its own threads.
    library: &'static Library,
    /// The CUDA device to try first. It is cleared if that fails.
    gpu: Option<u32>,
    filter: Option<Filter>,
}

/// A device, and a filter on it.
struct Filter {
    api: Api,
    device: Handle,
    filter: Handle,
    kind: Kind,
    /// On a GPU: the buffer that holds the images, and its size in bytes. A CPU reads them in place.
    buffer: Option<(Handle, usize)>,
    is_on_gpu: bool,
}

// SAFETY: OIDN's objects may be used from any thread.
unsafe impl Send for Filter {}

/// The paths that the library has if it was shipped with the running program.
fn bundled_paths() -> Vec<PathBuf> {
    // The program may have been started through a symbolic link.
    let Ok(program) = env::current_exe().and_then(fs::canonicalize) else { return Vec::new() };
    let Some(folder) = program.parent() else { return Vec::new() };
    BUNDLE_FOLDERS.iter().map(|bundle| folder.join(bundle).join(LIBRARY_NAME)).collect()
}

impl Oidn {
    /// What to tell a user for whom [`Self::find`] finds nothing.
    pub const ADVICE: &str = "Open Image Denoise is not installed; using the built-in denoiser. For cleaner results, use \
        tandem's .deb or tarball, which include it, or set TANDEM_OIDN to its library";

    /// Loads the library: the file that `TANDEM_OIDN` names, or else the program's own copy, the system's or conda's.
    /// `None` if it is not installed, which is an error only if `TANDEM_OIDN` names a file.
    pub fn find() -> Result<Option<Self>, String> {
        // SAFETY: loading runs only that library's own initialisation code.
        let open = |name: OsString| unsafe {
            Library::new(name)
                .and_then(|library| library.get::<*const c_void>("oidnNewDevice").map(drop).map(|()| library))
        };
        let keep = |library| State { library: Box::leak(Box::new(library)), gpu: None, filter: None };
        let open = |name| open(name).map(|library| Self(Arc::new(Mutex::new(keep(library)))));
        if let Some(file) = env::var_os(ENV_VAR).filter(|file| !file.is_empty()) {
            return open(file.clone()).map(Some).map_err(|error| {
                format!("{ENV_VAR}: cannot load {}: {}", file.display(), error.source().unwrap_or(&error))
            });
        }
        let in_conda =
            env::var_os("CONDA_PREFIX").map(|prefix| Path::new(&prefix).join("lib").join(LIBRARY_NAME).into());
        let bundled = bundled_paths().into_iter().map(OsString::from);
        Ok(bundled.chain([LIBRARY_NAME.into()]).chain(in_conda).find_map(|name| open(name).ok()))
    }

    /// Denoises on this CUDA device, if the library supports it and it has the memory.
    pub fn prefer_gpu(&self, ordinal: u32) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).gpu = Some(ordinal);
    }

    /// `images` are the colour, albedo and normal, all of the given size. The colour is denoised in place. It
    /// is an error if `stop` interrupts it.
    pub fn denoise(
        &self,
        size: [u32; 2],
        mut images: [&mut [[f32; 3]]; 3],
        threads: usize,
        stop: &StopToken,
    ) -> Result<(), String> {
        self.run(Kind::Picture, size, &mut images, threads, stop)
    }

    /// Denoises an image of irradiance in place.
    pub fn denoise_lightmap(&self, size: [u32; 2], texels: &mut [[f32; 3]], threads: usize) -> Result<(), String> {
        self.run(Kind::Lightmap, size, &mut [texels], threads, &StopToken::default())
    }

    fn run(
        &self,
        kind: Kind,
        size: [u32; 2],
        images: &mut [&mut [[f32; 3]]],
        threads: usize,
        stop: &StopToken,
    ) -> Result<(), String> {
        let size = size.map(|side| side as usize);
        assert!(images.iter().all(|image| image.len() == size[0] * size[1]));
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            let kept = state.filter.take().filter(|filter| filter.kind == kind);
            let filter = kept.map_or_else(|| Filter::open(state.library, kind, state.gpu, threads), Ok);
            match filter.and_then(|mut filter| filter.run(size, images, stop).map(|()| filter)) {
                Ok(filter) => {
                    state.filter = Some(filter);
                    return Ok(());
                }
                Err(_) if state.gpu.is_some() && !stop.is_requested() => state.gpu = None,
                Err(reason) => return Err(reason),
            }
        }
    }
}

impl Filter {
    fn open(library: &'static Library, kind: Kind, gpu: Option<u32>, threads: usize) -> Result<Self, String> {
        let api = Api::load(library)?;
        // SAFETY: a failed call returns a null handle, which the API accepts and reports as an error. A null stream is the
        // default one.
        unsafe {
            let device = match gpu {
                Some(ordinal) => (api.new_cuda_device)(&(ordinal as c_int), &ptr::null_mut(), 1),
                None => (api.new_device)(DEVICE_CPU),
            };
            let mut opened =
                Self { api, device, filter: ptr::null_mut(), kind, buffer: None, is_on_gpu: gpu.is_some() };
            opened.check()?;
            let api = &opened.api;
            if gpu.is_none() {
                (api.set_device_int)(device, c"numThreads".as_ptr(), threads as c_int);
            }
            (api.commit_device)(device);
            opened.check()?;
            match kind {
                Kind::Picture => {
                    opened.filter = (api.new_filter)(device, c"RT".as_ptr());
                    (api.set_filter_bool)(opened.filter, c"hdr".as_ptr(), true);
                }
                Kind::Lightmap => opened.filter = (api.new_filter)(device, c"RTLightmap".as_ptr()),
            }
            (api.set_filter_int)(opened.filter, c"maxMemoryMB".as_ptr(), MAX_MEGABYTES);
            opened.check().map(|()| opened)
        }
    }

    fn check(&self) -> Result<(), String> {
        let mut text = ptr::null();
        // SAFETY: the device is valid or null, and the message is valid until the next call.
        unsafe {
            match (self.api.get_error)(self.device, &raw mut text) {
                0 => Ok(()),
                code if text.is_null() => Err(format!("error {code}")),
                _ => Err(CStr::from_ptr(text).to_string_lossy().into_owned()),
            }
        }
    }

    /// If it fails on a GPU, the images are unchanged.
    fn run(
        &mut self,
        [width, height]: [usize; 2],
        images: &mut [&mut [[f32; 3]]],
        stop: &StopToken,
    ) -> Result<(), String> {
        let bytes = size_of_val(images[0]);
        let buffer = if self.is_on_gpu { Some(self.buffer_of(images.len() * bytes)?) } else { None };
        let Self { api, filter, .. } = &*self;
        let pixels = Vec::from_iter(images.iter_mut().map(|image| image.as_mut_ptr().cast::<c_void>()));
        // SAFETY: each image has `bytes` bytes, and the buffer has room for them all. The filter keeps the addresses, but
        // is given new ones before it next runs.
        unsafe {
            for (index, name) in INPUTS.into_iter().take(pixels.len()).enumerate().chain([(0, c"output")]) {
                match buffer {
                    Some(buffer) => {
                        (api.set_image)(*filter, name.as_ptr(), buffer, FLOAT3, width, height, index * bytes, 0, 0)
                    }
                    None => {
                        (api.set_shared_image)(*filter, name.as_ptr(), pixels[index], FLOAT3, width, height, 0, 0, 0)
                    }
                }
            }
            if let Some(buffer) = buffer {
                for (index, &pixels) in pixels.iter().enumerate() {
                    (api.write_buffer)(buffer, index * bytes, bytes, pixels);
                }
            }
            (api.commit_filter)(*filter);
            (api.set_monitor)(*filter, Some(should_continue), stop);
            (api.execute)(*filter);
            (api.set_monitor)(*filter, None, ptr::null());
            self.check()?;
            if let Some(buffer) = buffer {
                (api.read_buffer)(buffer, 0, bytes, pixels[0]);
            }
        }
        self.check()
    }

    fn buffer_of(&mut self, bytes: usize) -> Result<Handle, String> {
        // SAFETY: the handles are valid, and the filter holds its own reference to a buffer.
        unsafe {
            if let Some((small, _)) = self.buffer.take_if(|(_, size)| *size < bytes) {
                (self.api.release_buffer)(small);
            }
            let (buffer, _) = *self.buffer.get_or_insert_with(|| ((self.api.new_buffer)(self.device, bytes), bytes));
            self.check().map(|()| buffer)
        }
    }
}

impl Drop for Filter {
    fn drop(&mut self) {
        let buffer = self.buffer.map_or(ptr::null_mut(), |(buffer, _)| buffer);
        let api = &self.api;
        let objects =
            [(self.filter, api.release_filter), (buffer, api.release_buffer), (self.device, api.release_device)];
        for (handle, release) in objects {
            if !handle.is_null() {
                // SAFETY: this is its only handle to the object.
                unsafe { release(handle) };
            }
        }
    }
}
