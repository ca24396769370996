use std::collections::HashSet;

use truesum::driver::Api;

#[test]
fn every_kernel_compiles_for_cuda() {
    let sources = truesum_gpu::kernel_sources();
    crate::backends::compile_for_cuda(&sources);

    let crates = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    // The executable may have been copied to a machine without the sources.
    for file in ["", "families", "exact", "matrix", "series", "series/states"]
        .iter()
        .flat_map(|folder| crates.join("truesum-gpu/kernels").join(folder).read_dir())
        .flatten()
    {
        let path = file.unwrap().path();
        let is_used =
            sources.iter().flat_map(|source| &source.files).any(|file| crates.join(file.name) == path);
        assert!(is_used || path.is_dir(), "no variant compiles {}", path.display());
    }
}

/// The preprocessor would take it for zero.
#[test]
fn no_condition_tests_a_name_that_is_not_defined() {
    for source in truesum_gpu::kernel_sources() {
        let (text, mut defined) = (source.text(Api::Cuda), HashSet::from(["__CUDA_ARCH__"]));
        for line in text.lines() {
            let mut words = line
                .split(|letter: char| !(letter.is_alphanumeric() || "_#".contains(letter)))
                .filter(|word| !word.is_empty());
            match words.next() {
                Some("#define") => defined.extend(words.next()),
                Some("#if" | "#elif") => {
                    assert!(words.all(|word| word.parse::<u32>().is_ok() || defined.contains(word)), "{line}")
                }
                _ => {}
            }
        }
    }
}
