//! The command as a user runs it. `python/tests/test_files.py` adds files that NumPy wrote.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Folder {
        Folder(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn npy(&self, name: &str, descr: &str, shape: &str, data: &[u8]) {
        let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}, }}\n");
        let bytes = [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
            .concat();
        fs::write(self.path(name), bytes).unwrap();
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_truesum"));
        command.current_dir(self.0.path()).args(line.split(' '));
        command
    }

    fn run(&self, line: &str) -> String {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json"))).unwrap()
    }

    #[track_caller]
    fn fails(&self, line: &str, words: &str) {
        fails(self.command(line), words);
    }
}

#[track_caller]
fn fails(mut command: Command, words: &str) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let message = String::from_utf8_lossy(&stderr);
    assert!(matches!(status.code(), Some(1 | 2)) && stdout.is_empty(), "{status}: {message}");
    assert!(message.starts_with("error: ") && message.contains(words), "{message}");
}

fn with_table() -> Folder {
    let folder = Folder::new();
    folder.npy("t.npy", "<f4", "(2, 3)", bytemuck::cast_slice(&[0.1f32, 2.0, f32::NAN, 4.0, 5.0, 9.0]));
    folder
}

#[test]
fn results_print_as_the_shortest_decimals() {
    let folder = with_table();
    assert_eq!(folder.run("reduce min t.npy --skip-nan"), "0.1\n");
    assert_eq!(folder.run("reduce MEAN t.npy --axis -1"), "nan\n6.0\n");
    assert_eq!(folder.run("reduce max t.npy --axis (0,) --keepdims --initial 4.5"), "4.5,5.0,nan\n");
    assert_eq!(folder.run("reduce min t.npy --skip-nan --dtype float64"), "0.10000000149011612\n");
    assert_eq!(folder.run("reduce var t.npy --axis 1 --ddof 1 --threads 2"), "nan\n7.0\n");
    assert_eq!(folder.run("reduce count-nonzero t.npy --coarsen 1x2"), "2,4\n");
    assert_eq!(folder.run("reduce dot t.npy --with t.npy --axis 1"), "nan\n122.0\n");
    let expected =
        json!({"op": "sum", "device": "cpu", "dtype": "f32", "shape": [2, 1], "result": [["nan"], [18.0]]});
    assert_eq!(folder.json("reduce sum t.npy --axis 1 --keepdims"), expected);
}

#[test]
fn an_empty_result_is_brief_whatever_its_shape() {
    let folder = Folder::new();
    folder.npy("empty.npy", "<f4", "(1125899906842624, 0, 1)", &[]);
    assert_eq!(folder.run("reduce sum empty.npy --axis 2"), "");
    assert_eq!(folder.json("reduce sum empty.npy --axis 2")["result"], json!([]));
}

#[test]
fn the_readme_shows_the_samples_real_result() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let folder = Folder::new();
    fs::copy(root.join("samples/images.npy"), folder.path("images.npy")).unwrap();
    let readme = fs::read_to_string(root.join("README.md")).unwrap();
    assert!(readme.contains(&folder.run("reduce mean images.npy --axis 1,2").trim().replace('\n', " ")));
}

#[test]
fn an_output_file_is_whole_or_untouched() {
    let folder = with_table();
    assert_eq!(folder.run("reduce sum t.npy --axis 0 --skip-nan -o out.npy"), "");
    let written = fs::read(folder.path("out.npy")).unwrap();
    assert_eq!(folder.run("reduce max out.npy --axis="), "4.1\n7.0\n9.0\n");
    folder.fails("reduce sum t.npy --axis 2 -o out.npy", "axis 2 is out of range");
    folder.fails("reduce sum t.npy --dtype bf16 -o out.npy", "no bf16");
    folder.fails("reduce sum t.npy --device cuda:99 -o out.npy", "cuda is not available");
    folder.fails("reduce sum t.npy -o missing/out.npy", "missing/out.npy");
    assert_eq!(fs::read(folder.path("out.npy")).unwrap(), written);
    assert_eq!(fs::read_dir(folder.0.path()).unwrap().count(), 2);
    #[cfg(target_os = "linux")]
    folder.fails("reduce sum t.npy -o /dev/full", "No space");
    folder.fails("reduce sum t.npy --skip-nan -o t.npy", "would be lost");
    assert_eq!(folder.run("reduce sum t.npy --skip-nan"), "20.1\n");
}

#[test]
fn every_truncation_of_a_file_is_named() {
    let folder = with_table();
    let whole = fs::read(folder.path("t.npy")).unwrap();
    for len in 0..whole.len() {
        fs::write(folder.path("cut.npy"), &whole[..len]).unwrap();
        folder.fails("reduce sum cut.npy", if len == 0 { "empty" } else { "truncated" });
    }
}

#[test]
fn lying_and_foreign_files_are_named() {
    let folder = Folder::new();
    let headers = [
        ("<f8", "(1000000000000,)", "only 8 bytes follow"),
        ("<f8", "(4294967296, 4294967296, 1)", "only 8 bytes follow"),
        ("<f4", "(1,)", "but 8 follow"),
        ("<f8", "(-1,)", "shape"),
        ("<f8", &format!("({})", "1,".repeat(65)), "64 dimensions"),
        ("|O", "(1,)", "pickled"),
        ("<f16", "(1,)", "not supported"),
    ];
    for (descr, shape, words) in headers {
        folder.npy("bad.npy", descr, shape, &[0; 8]);
        folder.fails("reduce sum bad.npy", words);
    }
    let files: [(&[u8], _); 5] = [
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{", "claims 4294967295 bytes"),
        (b"\xff\xff\xff\xff\xff\xff\x00\x00{}", "safetensors"),
        (b"PK\x03\x04 and no more", "damaged .npz"),
        (b"\x80\x04\x95", "pickle"),
        (b"\x01\x02\x03", "not a .npy"),
    ];
    for (bytes, words) in files {
        fs::write(folder.path("bad"), bytes).unwrap();
        folder.fails("reduce sum bad", words);
    }
    folder.fails("reduce sum absent.npy", "absent.npy");
    folder.fails("reduce sum .", "folder with no Parquet or CSV");
}

#[test]
fn bad_options_and_settings_are_named() {
    let folder = with_table();
    folder.fails("reduce mode t.npy", "possible values");
    folder.fails("reduce sum t.npy --axis 1.5", "whole number");
    folder.fails("reduce sum t.npy --array x", "no name");
    folder.fails("reduce dot t.npy", "--with");
    folder.fails("reduce sum t.npy --threads 0", "from 1 to 1024");
    for variable in ["TRUESUM_THREADS", "TRUESUM_SIMD"] {
        let mut command = folder.command("reduce sum t.npy");
        command.env(variable, "many");
        fails(command, variable);
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let folder = Folder::new();
    folder.npy("long.npy", "|u1", "(1000000,)", &[7; 1_000_000]);
    let mut child = folder
        .command("reduce max long.npy --axis=")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
fn verify_shows_agreement_and_an_ordinary_loops_error() {
    let folder = with_table();
    let rows = folder.json("verify");
    let (ordinary, devices) = rows.as_array().unwrap().split_last().unwrap();
    assert!(devices.iter().all(|row| row["result"] == "1.0000001" && row["digest"] == devices[0]["digest"]));
    assert!(ordinary["device"] == "ordinary loop" && ordinary["ulps"].as_u64().unwrap() > 1000);

    folder.npy("tall.npy", "<f2", "(4096, 2)", bytemuck::cast_slice(&[truesum::f16::ONE; 8192]));
    let rows = folder.json("verify tall.npy --axis 0");
    let ordinary = rows.as_array().unwrap().last().unwrap();
    assert_eq!(
        (&rows[0]["result"], &ordinary["result"], &ordinary["ulps"]),
        (&json!("4096.0 ..."), &json!("2048.0 ..."), &json!(1024))
    );
}

/// The quick suite has PoCL compile without optimising, which users do not.
#[test]
fn verify_agrees_when_the_drivers_optimise() {
    let folder = Folder::new();
    let output = folder.command("verify").env_remove("POCL_EXTRA_BUILD_FLAGS").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}

#[test]
fn devices_says_what_is_missing_and_obeys_the_variables() {
    let mut command = Folder::new().command("devices --json");
    command.current_dir(".").envs([
        ("TRUESUM_THREADS", "3"),
        ("TRUESUM_SIMD", "scalar"),
        ("CUDA_VISIBLE_DEVICES", ""),
    ]);
    let rows: Value = serde_json::from_slice(&command.output().unwrap().stdout).unwrap();
    assert_eq!(rows[0]["detail"], "3 threads, scalar");
    assert_eq!((&rows[1]["device"], &rows[1]["usable"]), (&json!("cuda"), &json!(false)));
    assert!(rows[1]["detail"].as_str().unwrap().contains("driver"));
}

#[test]
fn bench_has_a_row_for_each_shape() {
    let rows = Folder::new().json("bench --device cpu --mib 1 --shapes --dtype f64 --data normal");
    assert_eq!(rows.as_array().unwrap().iter().filter(|row| row["ratio"].is_number()).count(), 10);
}
