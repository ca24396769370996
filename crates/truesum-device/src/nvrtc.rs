//! NVIDIA's run-time compiler. It needs no GPU, so CUDA kernels can be checked on any machine.
//!
//! It is loaded here, not by `cudarc`, because it often lives off the loader's path: in a toolkit
//! folder or a Python package.

use std::collections::btree_map::{BTreeMap, Entry};
use std::ffi::{CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::Mutex;

use libloading::Library;

use crate::target::{Platform, Target, Version};
use crate::{Api, Error, Result, Source, lock};

/// Contraction would change results, and the exact methods need every rounding as written.
pub(crate) const OPTIONS: [&str; 1] = ["--fmad=false"];

static FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Adds a folder in which to look for NVRTC, after `TRUESUM_NVRTC_DIR` and before the system's.
pub fn search_in(folder: PathBuf) {
    lock(&FOLDERS).push(folder);
}

type Handle = *mut c_void;
type Strings = *const *const c_char;
type ReadIntegers = unsafe extern "C" fn(*mut c_int) -> c_int;
type SizeOf = unsafe extern "C" fn(Handle, *mut usize) -> c_int;
type CopyOut = unsafe extern "C" fn(Handle, *mut u8) -> c_int;

/// A loaded compiler.
pub struct Nvrtc {
    /// Its major and minor version.
    pub version: Version,
    architectures: Vec<i32>,
    create: unsafe extern "C" fn(*mut Handle, *const c_char, *const c_char, c_int, Strings, Strings) -> c_int,
    compile: unsafe extern "C" fn(Handle, c_int, Strings) -> c_int,
    destroy: unsafe extern "C" fn(*mut Handle) -> c_int,
    log: (SizeOf, CopyOut),
    cubin: (SizeOf, CopyOut),
    ptx: (SizeOf, CopyOut),
    _libraries: (Library, Option<Library>),
}

impl Nvrtc {
    /// The first compiler that is found, whatever it can compile for.
    pub fn get() -> Result<&'static Nvrtc> {
        let missing = || Error::unavailable(Api::Cuda, "NVRTC was not found; set TRUESUM_NVRTC_DIR");
        Self::installed().next().ok_or_else(missing)
    }

    /// The first compiler whose output runs on `platform`, or else what to install.
    pub(crate) fn suiting(platform: Platform) -> std::result::Result<(&'static Nvrtc, Target), String> {
        Self::installed()
            .find_map(|nvrtc| Some((nvrtc, platform.target(nvrtc.version, &nvrtc.architectures)?)))
            .ok_or_else(|| platform.advice(&Self::installed().map(|nvrtc| nvrtc.version).collect::<Vec<_>>()))
    }

    /// Each is loaded when it is first reached, and stays for the life of the process.
    fn installed() -> impl Iterator<Item = &'static Nvrtc> {
        static LOADED: Mutex<BTreeMap<PathBuf, &Nvrtc>> = Mutex::new(BTreeMap::new());
        candidates().into_iter().filter_map(|path| match lock(&LOADED).entry(path) {
            Entry::Occupied(loaded) => Some(*loaded.get()),
            Entry::Vacant(place) => {
                let nvrtc = Self::load(place.key()).ok()?;
                Some(*place.insert(Box::leak(Box::new(nvrtc))))
            }
        })
    }

    fn load(path: &Path) -> std::result::Result<Nvrtc, libloading::Error> {
        // SAFETY: the signatures are those of nvrtc.h, and the library lives as long as the pointers.
        unsafe {
            let library = Library::new(path)?;
            let mut version = (0, 0);
            let read_version: unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int =
                *library.get("nvrtcVersion")?;
            read_version(&mut version.0, &mut version.1);
            let count_architectures: ReadIntegers = *library.get("nvrtcGetNumSupportedArchs")?;
            let read_architectures: ReadIntegers = *library.get("nvrtcGetSupportedArchs")?;
            let mut count = 0;
            count_architectures(&mut count);
            let mut architectures = vec![0; count as usize];
            read_architectures(architectures.as_mut_ptr());
            // NVRTC opens this companion by bare name, which finds it only if it is loaded already.
            let builtins = match cfg!(windows) {
                true => format!("nvrtc-builtins64_{}{}.dll", version.0, version.1),
                false => format!("libnvrtc-builtins.so.{}.{}", version.0, version.1),
            };
            let builtins = Library::new(path.with_file_name(builtins)).ok();
            Ok(Nvrtc {
                version,
                architectures,
                create: *library.get("nvrtcCreateProgram")?,
                compile: *library.get("nvrtcCompileProgram")?,
                destroy: *library.get("nvrtcDestroyProgram")?,
                log: (*library.get("nvrtcGetProgramLogSize")?, *library.get("nvrtcGetProgramLog")?),
                cubin: (*library.get("nvrtcGetCUBINSize")?, *library.get("nvrtcGetCUBIN")?),
                ptx: (*library.get("nvrtcGetPTXSize")?, *library.get("nvrtcGetPTX")?),
                _libraries: (library, builtins),
            })
        }
    }

    /// Machine code for an architecture such as 90, which is `sm_90`.
    pub fn compile(&self, source: &Source, architecture: i32) -> Result<Vec<u8>> {
        self.compile_to(source, Target::Cubin(architecture))
    }

    /// An image for the driver to load. PTX ends in a NUL.
    pub(crate) fn compile_to(&self, source: &Source, target: Target) -> Result<Vec<u8>> {
        let failure = |log: String| Error::Compile { kernel: source.entry, log };
        let c_string = |text: &str| CString::new(text).map_err(|error| failure(error.to_string()));
        let text = c_string(&source.text(Api::Cuda))?;
        let architecture = format!("--gpu-architecture={target}");
        let options =
            OPTIONS.into_iter().chain([architecture.as_str()]).map(c_string).collect::<Result<Vec<_>>>()?;
        let pointers: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let mut program = ptr::null_mut();
        // SAFETY: the strings outlive the calls, each output has the size that NVRTC reported, and the
        // program is destroyed once.
        unsafe {
            let status = (self.create)(&mut program, text.as_ptr(), ptr::null(), 0, ptr::null(), ptr::null());
            if status != 0 {
                return Err(failure(format!("NVRTC status {status}")));
            }
            let status = (self.compile)(program, pointers.len() as c_int, pointers.as_ptr());
            let (size_of, copy_out) = match (status, target) {
                (0, Target::Cubin(_)) => self.cubin,
                (0, Target::Ptx(_)) => self.ptx,
                _ => self.log,
            };
            let mut size = 0;
            size_of(program, &mut size);
            let mut output = vec![0; size];
            copy_out(program, output.as_mut_ptr());
            (self.destroy)(&mut program);
            match status {
                0 => Ok(output),
                _ => Err(failure(String::from_utf8_lossy(&output).trim_end_matches('\0').into())),
            }
        }
    }
}

fn candidates() -> Vec<PathBuf> {
    let (names, subfolders): (_, &[_]) = match cfg!(windows) {
        // CUDA 13 has its libraries in the first, and CUDA 12 in the second.
        true => (["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"], &[r"bin\x64", "bin"]),
        false => (["libnvrtc.so.13", "libnvrtc.so.12"], &["lib64"]),
    };
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    let toolkits = [variable("CUDA_HOME"), variable("CUDA_PATH"), Some("/usr/local/cuda".into())];
    let folders = (variable("TRUESUM_NVRTC_DIR").into_iter())
        .chain(lock(&FOLDERS).clone())
        .chain([PathBuf::new()])
        .chain(
            toolkits
                .into_iter()
                .flatten()
                .flat_map(|toolkit| subfolders.iter().map(move |name| toolkit.join(name))),
        );
    folders.flat_map(|folder| names.map(|name| folder.join(name))).collect()
}
