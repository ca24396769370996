#[test]
fn every_kernel_compiles_for_cuda() {
    let sources = truesum::kernel_sources();
    crate::backends::compile_for_cuda(&sources);

    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    // The executable may have been copied to a machine without the sources.
    for file in ["kernels", "kernels/families", "kernels/tally"]
        .iter()
        .flat_map(|folder| root.join(folder).read_dir())
        .flatten()
    {
        let path = file.unwrap().path();
        let name = format!("truesum/{}", path.strip_prefix(root).unwrap().display());
        let is_used = sources.iter().flat_map(|source| &source.files).any(|file| file.name == name);
        assert!(
            is_used || path.is_dir() || name == truesum::workload::GROUP_SUMS_H.name,
            "no variant compiles {name}"
        );
    }
}
