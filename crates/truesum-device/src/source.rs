use std::fmt::Write;
use std::hash::{Hash, Hasher};

use crate::Api;

/// Threads in every block of every CUDA or OpenCL launch.
pub const BLOCK_SIZE: usize = 256;

/// A kernel file built into the program. Its name identifies it.
#[derive(Debug, Clone, Copy, Eq)]
pub struct File {
    /// The name that compiler messages use.
    pub name: &'static str,
    /// The contents.
    pub text: &'static str,
}

impl PartialEq for File {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

/// The [`File`] at a path relative to the calling crate's `kernels` folder.
#[macro_export]
macro_rules! kernel_file {
    ($path:literal) => {
        $crate::File {
            name: concat!(env!("CARGO_PKG_NAME"), "/kernels/", $path),
            text: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/", $path)),
        }
    };
}

/// One variant of a kernel.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Source {
    /// The function to launch.
    pub entry: &'static str,
    /// The files, each after those it depends on.
    pub files: Vec<File>,
    /// The constants that select this variant.
    pub defines: Vec<(&'static str, i64)>,
}

/// Every launch looks its kernel up, so names are left to the comparison that follows.
impl Hash for Source {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let mix = |mixed: i64, (name, value): &(&str, i64)| {
            (mixed.wrapping_mul(1021) ^ value).wrapping_add(name.len() as i64)
        };
        state.write_i64(self.defines.iter().fold(self.files.len() as i64, mix));
    }
}

impl Source {
    /// The whole text that `api`'s compiler is given.
    pub fn text(&self, api: Api) -> String {
        let prelude = match api {
            Api::Cuda => kernel_file!("cuda.h"),
            Api::OpenCl => kernel_file!("opencl.h"),
            Api::WebGpu => return self.wgsl(),
        };
        let mut text = format!("#define BLOCK_SIZE {BLOCK_SIZE}\n");
        for (name, value) in &self.defines {
            // A long constant has no portable spelling that the preprocessor can also test.
            let _ = match i32::try_from(*value) {
                Ok(value) => writeln!(text, "#define {name} ({value})"),
                Err(_) => writeln!(text, "#define {name} ((i64){value:#x})"),
            };
        }
        for file in std::iter::once(&prelude).chain(&self.files) {
            let _ = writeln!(text, "#line 1 \"{}\"\n{}", file.name, file.text);
        }
        text
    }

    /// WGSL has no preprocessor, so the defines are constants.
    fn wgsl(&self) -> String {
        let constants = self.defines.iter().map(|(name, value)| format!("const {name} = {value};\n"));
        constants.chain(self.files.iter().map(|file| format!("// {}\n{}", file.name, file.text))).collect()
    }
}
