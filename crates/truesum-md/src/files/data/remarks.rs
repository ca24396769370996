//! What a data file says in words: in its title, and after the heading of its coefficients.

/// LAMMPS's units.
const UNITS: [&str; 8] = ["lj", "real", "metal", "si", "cgs", "electron", "micro", "nano"];
/// What starts the names of other pair styles, and the words of their formulas.
const OTHER_STYLES: &str = "adp agni airebo amoeba atm beck bop born buck buck6d buckingham comb3 coul dpd dsmc e3b eam edip \
    eim exp exp6 extep gauss gayberne gw hbond lcbop lj96 lubricate mdpd meam mie mliap momb morse nb3b pace polymorphic \
    reax reaxff rebo resquared snap sph srp sw tersoff tip4p ufm vashishta wf yukawa zbl";
/// The styles that are everyday words too, and so count only in lower case and at the start.
const EVERYDAY_STYLES: &str = "body brownian colloid comb cosine gran granular harmonic hybrid kim line list local nm none peri soft table tri zero";
const ACCELERATORS: [&str; 5] = ["/opt", "/omp", "/gpu", "/intel", "/kk"];

pub const TITLE: &str = "LAMMPS data file from truesum md";
/// What follows that where the energy is shifted, and where it has a tail, in LAMMPS's words.
pub const MODIFIERS: [&str; 2] = [", pair_modify shift yes", ", pair_modify tail yes"];

/// The units that a line states, as `units = metal` or `real units`.
pub fn stated_units(line: &str) -> Option<&'static str> {
    let lower = line.to_lowercase();
    let words: Vec<_> = lower.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let has = |pair: [&str; 2]| words.windows(2).any(|found| found == pair);
    let after = UNITS.into_iter().find(|name| has(["units", name]));
    after.or_else(|| UNITS.into_iter().find(|name| has([name, "units"])))
}

pub enum PairStyle<'a> {
    /// The remark names `lj/cut`, or is no more than a remark.
    LennardJones,
    /// It looks like the name of a style, but of none that is known.
    Unknown,
    Other(&'a str),
}

impl PairStyle<'_> {
    pub fn of(remark: &str) -> PairStyle<'_> {
        let is_among =
            |names: &str, word: &str| names.split(' ').any(|name| word.split('/').next() == Some(name));
        let words: Vec<_> = remark
            .split(|c: char| !c.is_alphanumeric() && c != '/')
            .filter(|word| !word.is_empty())
            .collect();
        for (at, word) in words.iter().enumerate() {
            let lower = word.to_lowercase();
            let plain = ACCELERATORS.iter().find_map(|end| lower.strip_suffix(end)).unwrap_or(&lower);
            if plain == "lj/cut" {
                return PairStyle::LennardJones;
            } else if plain.starts_with("lj/")
                || is_among(OTHER_STYLES, plain)
                || (at == 0 && is_among(EVERYDAY_STYLES, word))
            {
                return PairStyle::Other(word);
            }
        }
        let first = remark.split_whitespace().next().unwrap_or_default();
        let is_name = words.first() == Some(&first) && (words.len() == 1 || first.contains('/'));
        if is_name && !first.eq_ignore_ascii_case("lj") {
            PairStyle::Unknown
        } else {
            PairStyle::LennardJones
        }
    }
}
