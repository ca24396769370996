//! Data files and extended XYZ, as programs write them and people type them.

use truesum_md::TrajectoryFormat;

use super::*;

const DATA: &str = "two kinds

3 atoms
2 atom types

-3 3 xlo xhi
0 7 ylo yhi
0 8 zlo zhi

Masses

1 1.5
2 4

Pair Coeffs # lj/cut

1 1 1
2 0.5 0.8 2.2

Atoms # atomic

1 2 0.5 1 1 0 0 0
2 1 -2 1 1.25 0 -1 2
7 1 1 4 5 0 0 0

Velocities

1 0.25 0 0
2 0 -1 0
7 0 0 3
";

const XYZ: &str = "3
Lattice=\"6 0 0 0 7 0 0 0 8\" Properties=species:S:1:pos:R:3:momenta:R:3:masses:R:1 pbc=\"T T T\"
Kr 0.5 1 1 1 0 0 4
Ar 4 1 1.25 0 -3 0 1.5
Ar 1 4 5 0 0 3 1.5
";

fn changed(text: &str, from: &str, to: &str) -> String {
    assert!(text.contains(from), "{from}");
    text.replace(from, to)
}

#[test]
fn a_data_file_means_the_same_however_it_is_typed() {
    let clean = System::parse(DATA).unwrap();
    let second = clean.particles()[1];
    assert_eq!(
        (second.id, second.kind, second.position, second.velocity, second.image),
        (2, 1, [-2.0, 1.0, 1.25], [0.0, -1.0, 0.0], [0, -1, 2])
    );
    assert_eq!(clean.potential(), Some(&potential(&[([1, 1], [1.0, 1.0, 2.5]), ([2, 2], [0.5, 0.8, 2.2])])));
    let (before, velocities) = DATA.split_at(DATA.find("Velocities").unwrap());
    let variants = [
        changed(before, "Masses", &format!("{velocities}Masses")),
        changed(DATA, "1 0.25 0 0\n2 0 -1 0", "2 0 -1 0\n\n# slow\n1 0.25 0 0 # fast"),
        changed(
            DATA,
            "1 2 0.5 1 1 0 0 0\n2 1 -2 1 1.25 0 -1 2",
            "2 1 -2 1 1.25 0 -1 2\n1.0 2.000e+00 5D-1 +1 1.",
        ),
        changed(DATA, "two kinds", "5 atoms"),
        changed(DATA, "two kinds", "\nMy title\nAtoms\n2024"),
        changed(DATA, "two kinds\n\n", ""),
        changed(DATA, "2 atom types", "2 atom types\n0 bonds\n1 bond types\n0 0 0 xy xz yz"),
        changed(DATA, "Atoms # atomic", "Atoms"),
        changed(DATA, "lj/cut", "lj/cut/opt"),
        changed(DATA, "Pair Coeffs # lj/cut\n\n1 1 1\n2", "PairIJ Coeffs\n\n1 1 1 1\n2 2"),
        changed(DATA, "\n\n", "\n"),
        changed(DATA, "\n", "\r\n"),
        changed(DATA, "\n", "\r"),
        changed(DATA, " ", " \t"),
        DATA.to_uppercase(),
    ];
    variants.iter().for_each(|text| assert_eq!(System::parse(text).unwrap(), clean, "{text}"));

    let labelled = changed(
        &changed(DATA, "Masses\n\n1", "Atom Type Labels\n\n1 Ar\n2 Kr\n\nMasses\n\nAr"),
        "1 2 0.5",
        "1 Kr 0.5",
    );
    let labelled = System::parse(&labelled).unwrap();
    assert_eq!((labelled.particles(), &labelled.species()[1].name[..]), (clean.particles(), "Kr"));
}

#[test]
fn extended_xyz_means_the_same_however_it_is_typed() {
    let clean = System::parse(XYZ).unwrap();
    let [first, second] = [0, 1].map(|at| clean.particles()[at]);
    assert_eq!(
        (first.kind, first.velocity, second.kind, second.velocity),
        (2, [0.25, 0.0, 0.0], 1, [0.0, -2.0, 0.0])
    );
    let variants = [
        changed(
            XYZ,
            "Lattice=\"6 0 0 0 7 0 0 0 8\"",
            "a note, energy=-3 LATTICE = [[6, 0, 0], [4e-16, 7, 0], [0, 0, 8]]",
        ),
        changed(XYZ, "\"", "'"),
        changed(XYZ, "species:S", "Z:I").replace("Kr", "36").replace("Ar", "18"),
        changed(XYZ, "\n", "\r\n\r\n"),
        format!("My title\n{XYZ}\n"),
        changed(XYZ, "0.5", "0.7") + XYZ,
    ];
    variants.iter().for_each(|text| assert_eq!(System::parse(text).unwrap(), clean, "{text}"));
}

#[test]
fn what_is_wrong_or_unsupported_is_named() {
    let cases = [
        (DATA, "0 8 zlo zhi", "0 8 zlo zhi\n0 0.5 0 xy xz yz", "line 9: a triclinic box is not"),
        (DATA, "3 atoms", "3 atoms\n2 bonds", "bonds are not"),
        (DATA, "Velocities", "Bonds", "bonds are not"),
        (DATA, "# atomic", "# charge", "charges are not"),
        (DATA, "# atomic", "# full", "charges and bonds"),
        (DATA, "7 1 1 4 5 0 0 0", "7 1 0.5 1 4 5", "line 24: this row has 6 values, not 5 or 8: charges"),
        (DATA, "lj/cut", "lj/cut/coul/long", "only lj/cut"),
        (DATA, "3 atoms", "4 atoms", "Atoms has 3 rows, but the header has 4"),
        (DATA, "3 atoms", "99999999999 atoms", "from 1 to 67108863"),
        (DATA, "7 0 0 3", "2 0 0 3", "line 30: atom 2"),
        (DATA, "7 1 1 4", "1 1 1 4", "two atoms have the id 1"),
        (DATA, "7 1 1 4", "7 3 1 4", "no type 3"),
        (DATA, "1.25", "1,25", "decimal point"),
        (DATA, "1.25", "nan", "not a finite number"),
        (DATA, "2 4\n", "2 -4\n", "mass of type 2"),
        (DATA, "0 7 ylo yhi\n", "", "ylo yhi"),
        (DATA, "Velocities", "Velocity", "not a section"),
        (DATA, "lj/cut", "ufm", "only lj/cut"),
        (XYZ, "masses", "move_mask", "fixed atoms"),
        (
            &XYZ.replace("Kr ", "Kr 0 0 0 ").replace("Ar ", "Ar 0 0 0 "),
            ":pos",
            ":velo:R:3:pos",
            "line 3: its velocity and its momentum",
        ),
        (XYZ, "0 7 0", "1 7 0", "triclinic"),
        (XYZ, "T T T", "T T F", "walls"),
        (&XYZ.replace("Kr", "Big"), "masses", "weights", "momenta and no masses"),
        (XYZ, "momenta:R:3:masses", "velo:R:3:initial_charges", "charges are not"),
        (XYZ, "Lattice", "Cell", "no box"),
        (XYZ, "3\nL", "4\nL", "should have 4"),
        (XYZ, "3\nL", "2\nL", "more rows"),
        (XYZ, "3 1.5", "3 2", "line 5: its mass"),
    ];
    for (text, from, to, expected) in cases {
        let error = System::parse(&changed(text, from, to)).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn no_cut_or_changed_byte_panics() {
    for text in [DATA, XYZ] {
        let mut refused = 0;
        for at in 0..text.len() {
            let edits = ["", "\n", " ", "#", "-", "9", "é", "=", "\""]
                .map(|new| format!("{}{new}{}", &text[..at], &text[at + 1..]));
            refused += edits
                .iter()
                .map(String::as_str)
                .chain([&text[..at]])
                .filter(|text| System::parse(text).is_err())
                .count();
        }
        assert!(refused > 5 * text.len());
    }
}

#[test]
fn what_is_written_reads_back_to_the_same_bits() {
    let (system, potential) = mixture();
    let system = after(30, &system, &potential, &Settings::default()).system().unwrap();
    let (mut data, mut frame) = (Vec::new(), Vec::new());
    system.write_data(&mut data).unwrap();
    TrajectoryFormat::Xyz.write(&system, 30, &mut frame).unwrap();
    let [data, frame] =
        [data, frame].map(|bytes| System::parse(std::str::from_utf8(&bytes).unwrap()).unwrap());
    assert_eq!(data, system);
    assert_eq!((frame.particles(), frame.bounds()), (system.particles(), system.bounds()));
}
