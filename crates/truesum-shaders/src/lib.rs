//! Translates the WGSL kernels as wgpu does for Metal and Direct3D 12, on any machine. `scripts/check-platforms macos` runs it.

#![cfg(all(test, feature = "translate"))]

use std::error::Error;
use std::path::{Path, PathBuf};

use naga::back::{hlsl, msl};
use naga::valid::{Capabilities, ValidationFlags, Validator};
use truesum_device::{Api, File, Source};

fn sources() -> Vec<Source> {
    let yardstick = File {
        name: "truesum-cli/kernels/plain_sum.wgsl",
        text: include_str!("../../truesum-cli/kernels/plain_sum.wgsl"),
    };
    let yardstick = vec![Source { entry: "plain_sum", files: vec![yardstick], defines: Vec::new() }];
    [truesum_gpu::wgsl_sources(), truesum_bmode::wgsl_sources(), truesum_lattice::wgsl_sources(), yardstick]
        .concat()
}

/// With no optional capability, and for the oldest shader model of Direct3D 12.
fn translate(source: &Source) -> Result<(), Box<dyn Error>> {
    let text = source.text(Api::WebGpu);
    let module = naga::front::wgsl::parse_str(&text).map_err(|error| error.emit_to_string(&text))?;
    let info = (Validator::new(ValidationFlags::all(), Capabilities::empty()).validate(&module))
        .map_err(|error| error.emit_to_string(&text))?;
    let entry_point = Some((naga::ShaderStage::Compute, source.entry.to_owned()));

    let options = msl::Options { lang_version: (2, 0), ..Default::default() };
    let pipeline = msl::PipelineOptions { entry_point: entry_point.clone(), ..Default::default() };
    let (metal, mut written) = msl::write_string(&module, &info, &options, &pipeline)?;
    let name = written.entry_point_names.pop().ok_or("MSL has no entry point")??;
    assert!(metal.contains(&format!("void {name}(")), "{metal}");

    let options = hlsl::Options { shader_model: hlsl::ShaderModel::V5_1, ..Default::default() };
    let (pipeline, mut direct3d) =
        (hlsl::PipelineOptions { entry_point, ..Default::default() }, String::new());
    let mut written = hlsl::Writer::new(&mut direct3d, &options, &pipeline).write(&module, &info, None)?;
    let name = written.entry_point_names.pop().ok_or("HLSL has no entry point")??;
    assert!(direct3d.contains(&format!("void {name}(")), "{direct3d}");
    Ok(())
}

#[test]
fn every_variant_translates_to_msl_and_hlsl() {
    for source in &sources() {
        translate(source)
            .unwrap_or_else(|error| panic!("{} with {:?}: {error}", source.entry, source.defines));
    }
}

fn files_in(path: PathBuf) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| files_in(entry.unwrap().path())).collect(),
        Err(_) => vec![path],
    }
}

#[test]
fn every_wgsl_file_is_in_a_variant() {
    let (crates, sources) = (Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap(), sources());
    let mut used: Vec<_> =
        sources.iter().flat_map(|source| &source.files).map(|file| crates.join(file.name)).collect();
    let mut present = files_in(crates.into());
    present.retain(|path| path.extension().is_some_and(|extension| extension == "wgsl"));
    used.sort();
    used.dedup();
    present.sort();
    assert_eq!(used, present);
}
