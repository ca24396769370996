//! A board's shape, terms, field and pins, and the checks on them.

use truesum::{DType, Device, Result, View, refuse};

use crate::{Mirror, Terms};

/// Kernels count a board's cells in 32 bits.
const MOST_CELLS: usize = 1 << 30;
/// Below this, no term or gradient of a board within [0, 1] can overflow f32.
const MOST_WEIGHT: f64 = 1e12;

/// In an array of pins, a cell that has none.
pub const FREE: f32 = -1.0;

/// An energy for boards of one shape, whose cells are from 0 to 1.
#[derive(Debug, Clone)]
pub struct Model {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) terms: Terms,
    /// Each is empty, or has a number for every cell.
    pub(crate) field: Vec<f32>,
    pub(crate) pins: Vec<f32>,
}

impl Model {
    /// A model for boards of these rows and columns, with up to 2^30 cells.
    pub fn new([rows, columns]: [usize; 2], mut terms: Terms) -> Result<Model> {
        let Some(cells @ 1..=MOST_CELLS) = rows.checked_mul(columns) else {
            refuse!(Invalid, "a board has from 1 to 2^30 cells, not {rows} x {columns}");
        };
        let numbers = [
            ("symmetry_weight", terms.symmetry_weight),
            ("count_target", terms.count_target),
            ("count_weight", terms.count_weight),
            ("center_target", terms.center_target),
            ("center_weight", terms.center_weight),
            ("binarize_weight", terms.binarize_weight),
            ("coupling", terms.coupling),
        ];
        if let Some((name, value)) =
            numbers.iter().find(|(_, value)| !(..=MOST_WEIGHT).contains(&value.abs()))
        {
            refuse!(Invalid, "{name} is {value:?}; it must be a number within {MOST_WEIGHT:e} of zero");
        } else if !(0.0..=cells as f64).contains(&terms.count_target) {
            refuse!(
                Invalid,
                "the count, {}, must be from 0 to the board's {cells} cells",
                terms.count_target
            );
        } else if !(0.0..=1.0).contains(&terms.center_target) {
            refuse!(Invalid, "center_target, {}, must be from 0 to 1", terms.center_target);
        } else if let Some(mirror) =
            terms.mirrors.iter().find(|mirror| mirror.swaps_axes() && rows != columns)
        {
            refuse!(Invalid, "the {mirror} mirror needs a square board, not {rows} x {columns}");
        }
        terms.mirrors = Mirror::ALL.into_iter().filter(|mirror| terms.mirrors.contains(mirror)).collect();
        Ok(Model { rows, columns, terms, field: Vec::new(), pins: Vec::new() })
    }

    /// The classic puzzle: 5 x 5, both axis mirrors, and 12 cells on.
    pub fn classic() -> Model {
        let mirrors = vec![Mirror::LeftRight, Mirror::TopBottom];
        let terms = Terms {
            mirrors,
            count_target: 12.0,
            count_weight: 0.2,
            binarize_weight: 0.01,
            ..Terms::default()
        };
        Model { rows: 5, columns: 5, terms, field: Vec::new(), pins: Vec::new() }
    }

    /// Adds `field[i][j] * x[i][j]` for each cell.
    pub fn with_field<'v>(self, field: impl Into<View<'v>>) -> Result<Model> {
        let field = self.per_cell("field", &field.into())?;
        if let Some(at) = field.iter().position(|value| !(..=MOST_WEIGHT as f32).contains(&value.abs())) {
            refuse!(
                Invalid,
                "the field is {} at {}; it must be a number within {MOST_WEIGHT:e} of zero",
                field[at],
                self.place(at)
            );
        }
        Ok(Model { field, ..self })
    }

    /// Holds cells at values from 0 to 1 while boards are relaxed, solved or sampled. NaN leaves a cell free.
    pub fn with_pins<'v>(self, pins: impl Into<View<'v>>) -> Result<Model> {
        let mut pins = self.per_cell("pins", &pins.into())?;
        if let Some(at) = pins.iter().position(|pin| !pin.is_nan() && !(0.0..=1.0).contains(pin)) {
            refuse!(
                Invalid,
                "the pin at {} is {}; a pin is from 0 to 1, or NaN for a free cell",
                self.place(at),
                pins[at]
            );
        }
        pins.iter_mut().for_each(|pin| *pin = if pin.is_nan() { FREE } else { pin.abs() });
        for at in (0..self.cells()).filter(|&at| pins[at] != FREE) {
            if let Some(other) =
                self.orbit(at).into_iter().find(|&other| pins[other] != FREE && pins[other] != pins[at])
            {
                let [here, there] = [at, other].map(|at| format!("{} at {}", pins[at], self.place(at)));
                refuse!(
                    Invalid,
                    "the pins {here} and {there} contradict the mirrors, which make those cells equal"
                );
            }
        }
        Ok(Model { pins, ..self })
    }

    fn per_cell(&self, name: &str, values: &View<'_>) -> Result<Vec<f32>> {
        if values.shape() != self.shape() {
            refuse!(
                Invalid,
                "the shape of the {name} is {:?}, and that of the board {:?}",
                values.shape(),
                self.shape()
            );
        }
        values.cast(DType::F32, &Device::CPU)?.to_vec()
    }

    /// The rows and columns of a board.
    pub fn shape(&self) -> [usize; 2] {
        [self.rows, self.columns]
    }

    /// Its weights and targets.
    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    pub(crate) fn cells(&self) -> usize {
        self.rows * self.columns
    }

    pub(crate) fn center(&self) -> usize {
        self.rows / 2 * self.columns + self.columns / 2
    }

    pub(crate) fn place(&self, cell: usize) -> String {
        format!("row {}, column {} (from 0)", cell / self.columns, cell % self.columns)
    }

    pub(crate) fn pin(&self, cell: usize) -> Option<f32> {
        self.pins.get(cell).copied().filter(|&pin| pin != FREE)
    }

    /// The mirrors that have a weight.
    pub(crate) fn mirrors(&self) -> &[Mirror] {
        if self.terms.symmetry_weight == 0.0 { &[] } else { &self.terms.mirrors }
    }

    pub(crate) fn image(&self, mirror: Mirror, cell: usize) -> usize {
        let (row, column) = (cell / self.columns, cell % self.columns);
        match mirror {
            Mirror::LeftRight => row * self.columns + self.columns - 1 - column,
            Mirror::TopBottom => (self.rows - 1 - row) * self.columns + column,
            Mirror::Transpose => column * self.columns + row,
            Mirror::HalfTurn => self.cells() - 1 - cell,
            Mirror::QuarterTurn => column * self.columns + self.rows - 1 - row,
        }
    }

    /// The cells that the mirrors pair with this one, which may be itself. A quarter turn, which comes last, pairs
    /// it with one each way round.
    pub(crate) fn images(&self, cell: usize) -> impl Iterator<Item = usize> {
        let back = self.mirrors().last().filter(|&&mirror| mirror == Mirror::QuarterTurn);
        let back = back.map(|&mirror| self.cells() - 1 - self.image(mirror, cell));
        self.mirrors().iter().map(move |&mirror| self.image(mirror, cell)).chain(back)
    }

    /// What the field and the center charge for turning on these cells of a binary board.
    pub(crate) fn bias(&self, cells: &[usize]) -> f32 {
        let center = self.terms.center_weight * (1.0 - 2.0 * self.terms.center_target);
        let fields = cells.iter().filter_map(|&at| self.field.get(at));
        fields.fold(if cells.contains(&self.center()) { center } else { 0.0 }, |bias, &field| {
            bias + f64::from(field)
        }) as f32
    }

    /// The cells that a positive symmetry weight makes equal to this one, in order: one, two, four or eight.
    pub(crate) fn orbit(&self, cell: usize) -> Vec<usize> {
        let (mut orbit, mut next) = (vec![cell], 0);
        while next < orbit.len() && self.terms.symmetry_weight > 0.0 {
            for &mirror in self.mirrors() {
                let image = self.image(mirror, orbit[next]);
                orbit.extend(Some(image).filter(|image| !orbit.contains(image)));
            }
            next += 1;
        }
        orbit.sort_unstable();
        orbit
    }

    /// Along an axis of two, wrapping would only repeat the one pair.
    pub(crate) fn wraps(&self, len: usize) -> bool {
        self.terms.periodic && len > 2
    }

    /// The indices before and after one along an axis. Where there is none it is the index itself, whose
    /// difference is zero.
    pub(crate) fn beside(&self, index: usize, len: usize) -> [usize; 2] {
        let [first, last] = if self.wraps(len) { [len - 1, 0] } else { [0, len - 1] };
        [index.checked_sub(1).unwrap_or(first), if index + 1 < len { index + 1 } else { last }]
    }

    /// Left, right, above and below.
    pub(crate) fn neighbours(&self, cell: usize) -> [usize; 4] {
        let (row, column) = (cell / self.columns, cell % self.columns);
        let ([left, right], [above, below]) =
            (self.beside(column, self.columns), self.beside(row, self.rows));
        [(row, left), (row, right), (above, column), (below, column)]
            .map(|(row, column)| row * self.columns + column)
    }
}
