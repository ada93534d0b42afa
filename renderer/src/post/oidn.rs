//! Intel Open Image Denoise, loaded at run time through its C API.

use libloading::Library;
use std::error::Error;
use std::ffi::{CStr, OsString, c_char, c_int, c_void};
use std::path::Path;
use std::{env, ptr};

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

type Handle = *mut c_void;

pub struct Oidn {
    /// Never unloaded, because it runs its own threads.
    library: &'static Library,
}

impl Oidn {
    /// Loads the library. `None` if it is not installed, which is an error only if `TANDEM_OIDN` names a file.
    pub fn find() -> Result<Option<Self>, String> {
        // SAFETY: loading runs only that library's own initialisation code.
        let open = |name: OsString| unsafe {
            Library::new(name)
                .and_then(|library| library.get::<*const c_void>("oidnNewDevice").map(drop).map(|()| library))
        };
        let open = |name| open(name).map(|library| Self { library: Box::leak(Box::new(library)) });
        if let Some(file) = env::var_os(ENV_VAR).filter(|file| !file.is_empty()) {
            return open(file.clone()).map(Some).map_err(|error| {
                format!("{ENV_VAR}: cannot load {}: {}", file.display(), error.source().unwrap_or(&error))
            });
        }
        let in_conda =
            env::var_os("CONDA_PREFIX").map(|prefix| Path::new(&prefix).join("lib").join(LIBRARY_NAME).into());
        Ok([LIBRARY_NAME.into()].into_iter().chain(in_conda).find_map(|name| open(name).ok()))
    }

    /// `images` are the colour, albedo and normal, all of the given size. The colour is denoised in place.
    pub fn denoise(
        &self,
        [width, height]: [u32; 2],
        mut images: [&mut [[f32; 3]]; 3],
        threads: usize,
    ) -> Result<(), String> {
        assert!(images.iter().all(|image| image.len() == width as usize * height as usize));
        macro_rules! functions {
            ($($name:ident = $symbol:literal($($argument:ty),*) $(-> $result:ty)?;)+) => {$(
                // SAFETY: this is the function's signature in version 2 of the API.
                let $name = unsafe { self.library.get::<unsafe extern "C" fn($($argument),*) $(-> $result)?>($symbol) };
                let $name = $name.map_err(|_| format!("the library has no {}", $symbol))?;
            )+};
        }
        functions! {
            new_device = "oidnNewDevice"(c_int) -> Handle;
            set_device_int = "oidnSetDeviceInt"(Handle, *const c_char, c_int);
            commit_device = "oidnCommitDevice"(Handle);
            get_error = "oidnGetDeviceError"(Handle, *mut *const c_char) -> c_int;
            release_device = "oidnReleaseDevice"(Handle);
            new_filter = "oidnNewFilter"(Handle, *const c_char) -> Handle;
            set_image = "oidnSetSharedFilterImage"(Handle, *const c_char, *mut c_void, c_int, usize, usize, usize, usize, usize);
            set_filter_int = "oidnSetFilterInt"(Handle, *const c_char, c_int);
            set_filter_bool = "oidnSetFilterBool"(Handle, *const c_char, bool);
            commit_filter = "oidnCommitFilter"(Handle);
            execute = "oidnExecuteFilter"(Handle);
            release_filter = "oidnReleaseFilter"(Handle);
        }
        // SAFETY: the images have the stated size and outlive the filter. A failed call returns a null handle, which
        // the API accepts and reports as an error. An error message is valid until the next call.
        unsafe {
            let check = |device| {
                let mut text = ptr::null();
                match get_error(device, &raw mut text) {
                    0 => Ok(()),
                    code if text.is_null() => Err(format!("error {code}")),
                    _ => Err(CStr::from_ptr(text).to_string_lossy().into_owned()),
                }
            };
            let device = new_device(DEVICE_CPU);
            check(device)?;
            set_device_int(device, c"numThreads".as_ptr(), threads as c_int);
            commit_device(device);
            let filter = new_filter(device, c"RT".as_ptr());
            let [color, albedo, normal] = images.each_mut().map(|image| image.as_mut_ptr());
            for (name, pixels) in [(c"color", color), (c"albedo", albedo), (c"normal", normal), (c"output", color)] {
                set_image(filter, name.as_ptr(), pixels.cast(), FLOAT3, width as usize, height as usize, 0, 0, 0);
            }
            set_filter_bool(filter, c"hdr".as_ptr(), true);
            set_filter_int(filter, c"maxMemoryMB".as_ptr(), MAX_MEGABYTES);
            commit_filter(filter);
            execute(filter);
            let result = check(device);
            release_filter(filter);
            release_device(device);
            result
        }
    }
}
