//! A row of results.

use super::Estimate;

/// What the chains at one temperature show. N is the number of cells, and S how many are on.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Measured {
    /// T, in the energy's units.
    pub temperature: f64,
    /// The mean of E / N.
    pub energy: Estimate,
    /// The mean of m = |2 S / N - 1|.
    pub magnetization: Estimate,
    /// var(E) / (N T^2).
    pub heat_capacity: Estimate,
    /// N var(m) / T.
    pub susceptibility: Estimate,
    /// Whether the chains agree. If they do not, neither the values nor their errors can be trusted.
    pub converged: bool,
}

impl Measured {
    /// The names of [`estimates`](Self::estimates).
    #[doc(hidden)]
    pub const NAMES: [&str; 4] = ["energy", "magnetization", "heat_capacity", "susceptibility"];

    /// The four observables in order.
    #[doc(hidden)]
    pub fn estimates(&self) -> [Estimate; 4] {
        [self.energy, self.magnetization, self.heat_capacity, self.susceptibility]
    }

    /// What to warn of, if any of these rows has not converged.
    #[doc(hidden)]
    pub fn warning(rows: &[Measured]) -> Option<String> {
        let doubtful = Vec::from_iter(rows.iter().filter(|row| !row.converged));
        let listed =
            Vec::from_iter(doubtful.iter().take(8).map(|row| row.temperature.to_string())).join(", ");
        let more =
            if doubtful.len() > 8 { format!(" and {} more", doubtful.len() - 8) } else { String::new() };
        (!doubtful.is_empty()).then(|| {
            format!(
                "the chains disagree or are too short at temperature {listed}{more}, so the values and errors there \
                 cannot be trusted; take more sweeps"
            )
        })
    }
}
