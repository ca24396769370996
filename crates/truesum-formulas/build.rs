//! Hands the formulas' kernel files to the macro that makes Rust of them, since a macro cannot read a file.

use std::{env, fs, io, path::Path};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=kernels/formulas");
    let names = ["functions", "arithmetic", "activations", "layers", "optimisers"];
    let texts = names.map(|name| fs::read_to_string(format!("kernels/formulas/{name}.h")));
    let text = texts.into_iter().collect::<io::Result<String>>()?;
    let folder = env::var_os("OUT_DIR").expect("Cargo sets it");
    fs::write(Path::new(&folder).join("formulas.rs"), format!("formulas! {{\n{text}}}\n"))
}
