//! Made-up metals in the three formats of EAM, and how those are read.

use truesum_md::{Eam, Lattice, Particle, Species, Units};

use super::*;

const CUTOFF: f64 = 4.9;
const KNOTS: usize = 400;
const DISTANCE_STEP: f64 = 0.0125;
const DENSITY_STEP: f64 = 1.0;
/// The symbol, atomic number, mass and size of each.
const ELEMENTS: [(&str, u32, f64, f64); 3] =
    [("Cu", 29, 63.55, 3.7), ("Ni", 28, 58.71, 3.6), ("Ag", 47, 107.87, 3.85)];

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Funcfl,
    Setfl,
    FinnisSinclair,
}

/// Sutton and Chen's inverse powers, made finite at zero and smooth at the cutoff.
fn falling(size: f64, power: usize, r: f64) -> f64 {
    let raised = |x: f64, power: usize| (0..power).fold(1.0, |product, _| product * x);
    raised(size / (r * r + 0.3).sqrt(), power) * raised(1.0 - raised(r.min(CUTOFF) / CUTOFF, 12), 2)
}

fn table(step: f64, function: impl Fn(f64) -> f64) -> String {
    (0..KNOTS)
        .map(|at| format!("{:e}{}", function(at as f64 * step), if at % 5 == 4 { "\n" } else { " " }))
        .collect()
}

/// A file with the first so many elements.
pub fn text(format: Format, count: usize) -> String {
    let (elements, grid) =
        (&ELEMENTS[..count], format!("{KNOTS} {DENSITY_STEP} {KNOTS} {DISTANCE_STEP} {CUTOFF}\n"));
    let embedding = table(DENSITY_STEP, |density| 0.5 - 0.5 * (density + 1.0).sqrt());
    let density = |size: f64| table(DISTANCE_STEP, |r| falling(size, 6, r));
    let pair = |size: f64, r: f64| 0.0124 * r * falling(size, 9, r);
    if format == Format::Funcfl {
        let (_, number, mass, size) = elements[count - 1];
        let charge = table(DISTANCE_STEP, |r| (pair(size, r) / (27.2 * 0.529)).sqrt());
        return format!("made up\n{number} {mass} 3.6 FCC\n{grid}{embedding}{charge}{}", density(size));
    }
    let names = String::from_iter(elements.iter().map(|(name, ..)| format!(" {name}")));
    let mut text = format!("made up\n\nfor tests\n{count}{names}\n{grid}");
    for (_, number, mass, size) in elements {
        text += &format!("{number} {mass} 3.6 fcc\n{embedding}");
        let receivers = if format == Format::Setfl { 1 } else { count };
        text.extend((0..receivers).map(|at| density(size + 0.03 * at as f64)));
    }
    for (at, a) in elements.iter().enumerate() {
        text.extend(elements[..=at].iter().map(|b| table(DISTANCE_STEP, |r| pair((a.3 + b.3) / 2.0, r))));
    }
    text
}

pub fn made_up(format: Format, count: usize) -> Eam {
    Eam::parse(&text(format, count)).unwrap()
}

/// An fcc crystal in which the first so many elements are mixed.
pub fn alloy(cells: [u32; 3], count: usize, temperature: f64) -> System {
    let crystal = System::crystal(Lattice::Fcc, cells, 3.62).unwrap();
    let mixed =
        |one: &Particle| Particle::new(one.id, (one.id * one.id / 7 % count as u64) as u32 + 1, one.position);
    let species = ELEMENTS[..count].iter().map(|element| Species::new(element.2)).collect();
    let system =
        System::new(crystal.bounds(), species, crystal.particles().iter().map(mixed).collect()).unwrap();
    system.in_units(Units::Metal).thermalized(temperature, 1).unwrap()
}

#[test]
fn the_layout_of_a_file_changes_nothing() {
    for (format, count) in [(Format::Funcfl, 1), (Format::Setfl, 2), (Format::FinnisSinclair, 3)] {
        let (plain, expected) = (text(format, count), made_up(format, count));
        let edited = [
            plain.replace('\n', "\r\n"),
            plain.replace(' ', "\t"),
            plain.replace("e-1 ", "E-01  "),
            format!("{plain}\n\n# the end\n"),
            plain.trim_end().into(),
        ];
        edited.iter().for_each(|text| assert_eq!(Eam::parse(text).unwrap(), expected));
        assert_eq!(Eam::from_bytes(&expected.to_bytes()).unwrap(), expected);
    }
}

#[test]
fn a_file_that_lacks_any_line_is_refused() {
    for (format, count) in [(Format::Funcfl, 1), (Format::Setfl, 2), (Format::FinnisSinclair, 2)] {
        let text = text(format, count);
        assert!(Eam::parse(&text[..text.len() - 3]).unwrap_err().to_string().contains("cut short"));
        let lines = Vec::from_iter(text.lines());
        for at in (5..lines.len()).step_by(7) {
            let error = Eam::parse(&lines[..at].join("\n")).unwrap_err().to_string();
            assert!(error.contains("cut short"), "{at}: {error}");
            assert!(Eam::parse(&[&lines[..at], &lines[at + 1..]].concat().join("\n")).is_err(), "{at}");
        }
    }
}

#[test]
fn elements_are_found_by_name_or_mass_and_never_guessed() {
    let (eam, system) = (made_up(Format::Setfl, 3), alloy([3; 3], 2, 0.0));
    let names = |eam: &Eam, system: &System| {
        let fitted = eam.fit(system).map_err(|error| error.to_string())?;
        Ok::<_, String>(Vec::from_iter(fitted.species().iter().map(|one| (one.name.clone(), one.mass))))
    };
    let weighing = |masses: [f64; 2]| system.clone().with_species(masses.map(Species::new).into()).unwrap();
    assert_eq!(
        names(&eam, &weighing([107.9, 63.546])).unwrap(),
        [("Ag".into(), 107.9), ("Cu".into(), 63.546)]
    );
    let listed = eam.clone().with_elements(&["ni", "Cu"]).unwrap();
    assert_eq!(names(&listed, &weighing([1.0; 2])).unwrap(), [("Ni".into(), 58.71), ("Cu".into(), 63.55)]);
    assert_eq!(listed.doubts(&weighing([62.0, 63.546])).unwrap().len(), 1);

    let refusals = [
        (names(&eam, &weighing([1.0; 2])), "give the element of each type"),
        (names(&eam, &weighing([58.933, 63.55])), "type 1 has neither the name nor the mass"),
        (
            names(&listed, &weighing([1.0; 2]).of_elements(&["Al", "Cu"]).unwrap()),
            "given as Ni, but is named Al",
        ),
        (names(&listed, &system), "type 1 is given as Ni, but has the mass of Cu"),
        (
            names(&eam, &weighing([1.0; 2]).of_elements(&["Cu", "Au"]).unwrap()),
            "lacks \"Au\"; it has Cu, Ni, Ag",
        ),
        (names(&eam, &system.clone().in_units(Units::Lj)), "must be metal or real"),
        (names(&listed, &alloy([3; 3], 3, 0.0)), "3 types of atom, and 2 elements"),
    ];
    for (outcome, expected) in refusals {
        assert!(outcome.as_ref().unwrap_err().contains(expected), "{outcome:?}");
    }
}
