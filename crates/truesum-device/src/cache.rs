//! Compiled kernels on disk. A file is the SHA-256 of a binary, then the binary; its name is the
//! SHA-256 of everything that shaped it.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::Result;

const FORMAT: &str = "kernels-1";
const DIGEST_BYTES: usize = 32;

pub(crate) struct Cache {
    folder: Option<PathBuf>,
}

impl Cache {
    pub(crate) fn for_user() -> Cache {
        let chosen = std::env::var_os("TRUESUM_CACHE_DIR").filter(|dir| !dir.is_empty()).map(PathBuf::from);
        let root = chosen.or_else(|| Some(dirs::cache_dir()?.join("truesum")));
        Cache { folder: root.map(|root| root.join(FORMAT)) }
    }

    /// Loads the binary stored under `key`. If there is none, or it is damaged or refused, `compile`
    /// makes the program and its binary anew.
    pub(crate) fn load_or_compile<P>(
        &self,
        key: &[&str],
        load: impl FnOnce(&[u8]) -> Result<P>,
        compile: impl FnOnce() -> Result<(P, Vec<u8>)>,
    ) -> Result<P> {
        let Some(folder) = &self.folder else {
            return Ok(compile()?.0);
        };
        let path = folder.join(format!("{:x}", Sha256::digest(key.join("\0"))));
        if let Ok(stored) = fs::read(&path)
            && let Some((digest, binary)) = stored.split_at_checked(DIGEST_BYTES)
            && *Sha256::digest(binary) == *digest
            && let Ok(program) = load(binary)
        {
            return Ok(program);
        }
        let (program, binary) = compile()?;
        // A cache that cannot be written costs only the next compile.
        let _ = store(folder, &path, &binary);
        Ok(program)
    }
}

/// Writes by renaming, so that another process sees a whole file or none.
fn store(folder: &Path, path: &Path, binary: &[u8]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&Sha256::digest(binary))?;
    file.write_all(binary)?;
    file.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn origin(cache: &Cache, key: &str) -> String {
        let load = |binary: &[u8]| Ok(format!("loaded {}", String::from_utf8_lossy(binary)));
        cache.load_or_compile(&[key], load, || Ok(("compiled".to_string(), key.into()))).unwrap()
    }

    #[test]
    fn a_binary_is_compiled_once_for_each_key_and_again_if_damaged() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { folder: Some(folder.path().into()) };
        assert_eq!(origin(&cache, "a"), "compiled");
        assert_eq!(origin(&cache, "a"), "loaded a");
        assert_eq!(origin(&cache, "b"), "compiled");
        for damage in [&[][..], &[7; 40]] {
            for entry in fs::read_dir(folder.path()).unwrap() {
                fs::write(entry.unwrap().path(), damage).unwrap();
            }
            assert_eq!(origin(&cache, "a"), "compiled");
            assert_eq!(origin(&cache, "a"), "loaded a");
        }
    }

    #[test]
    fn a_folder_that_cannot_be_made_costs_only_time() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cache = Cache { folder: Some(file.path().join("below-a-file")) };
        assert_eq!([origin(&cache, "a"), origin(&cache, "a")], ["compiled", "compiled"]);
    }
}
