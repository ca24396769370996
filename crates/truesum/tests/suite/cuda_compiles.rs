//! NVRTC needs no GPU, so the CUDA form of every kernel is compiled wherever it is installed.
#![cfg(feature = "cuda")]

use truesum::driver::nvrtc::Nvrtc;

#[test]
fn every_kernel_compiles_for_cuda() {
    let nvrtc = match Nvrtc::get() {
        Ok(nvrtc) => nvrtc,
        Err(error) => return crate::backends::skip("nvrtc", error),
    };
    let sources = truesum::kernel_sources();
    for (source, architecture) in sources.iter().zip([75, 90].into_iter().cycle()) {
        let cubin = nvrtc
            .compile(source, architecture)
            .unwrap_or_else(|error| panic!("{error}\n{:?}", source.defines));
        assert!(cubin.starts_with(b"\x7fELF"));
    }

    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    // The executable may have been copied to a machine without the sources.
    for file in
        ["kernels", "kernels/families"].iter().flat_map(|folder| root.join(folder).read_dir()).flatten()
    {
        let path = file.unwrap().path();
        let name = format!("truesum/{}", path.strip_prefix(root).unwrap().display());
        let is_used = sources.iter().flat_map(|source| &source.files).any(|file| file.name == name);
        assert!(is_used || path.extension().is_none_or(|kind| kind == "wgsl"), "no variant compiles {name}");
    }
}
