//! A plot of series of any length, in little memory.

use std::path::Path;

use anyhow::{Result, bail};

use crate::tables::note;

/// There are so many colours.
pub const MOST_LINES: usize = 8;
/// A line keeps the lowest and the highest point of each of up to so many stretches.
const MOST_STRETCHES: usize = 1024;

type Point = [f64; 2];

struct Line {
    name: String,
    len: usize,
    /// The points in each stretch.
    width: usize,
    stretches: Vec<Option<[Point; 2]>>,
}

fn joined(a: Option<[Point; 2]>, b: Option<[Point; 2]>) -> Option<[Point; 2]> {
    let Some(([low, high], [lower, higher])) = a.zip(b) else { return a.or(b) };
    Some([if lower[1] < low[1] { lower } else { low }, if higher[1] > high[1] { higher } else { high }])
}

impl Line {
    fn add(&mut self, height: f64) {
        if self.len == MOST_STRETCHES * self.width {
            self.stretches = self.stretches.chunks(2).map(|pair| joined(pair[0], pair[1])).collect();
            self.width *= 2;
        }
        let point = height.is_finite().then_some([[self.len as f64, height]; 2]);
        match self.stretches.get_mut(self.len / self.width) {
            Some(stretch) => *stretch = joined(*stretch, point),
            None => self.stretches.push(point),
        }
        self.len += 1;
    }

    fn points(&self) -> Vec<Point> {
        let in_order = |&[a, b]: &[Point; 2]| if a[0] < b[0] { [a, b] } else { [b, a] };
        let mut points = Vec::from_iter(self.stretches.iter().flatten().flat_map(in_order));
        points.dedup();
        points
    }
}

pub struct Plot {
    across: &'static str,
    /// Each with its title.
    panels: Vec<(String, Vec<Line>)>,
    has_more_lines: bool,
}

pub fn check_is_built() -> Result<()> {
    if cfg!(feature = "plots") { Ok(()) } else { bail!("this build leaves out the Cargo feature `plots`") }
}

impl Plot {
    pub fn new(across: &'static str, titles: Vec<String>) -> Plot {
        Plot {
            across,
            panels: titles.into_iter().map(|title| (title, Vec::new())).collect(),
            has_more_lines: false,
        }
    }

    /// Adds a line's next point. Lines are numbered in the order of their first.
    pub fn add(&mut self, panel: usize, line: usize, name: impl FnOnce() -> String, height: f64) {
        let lines = &mut self.panels[panel].1;
        if line == lines.len() && line < MOST_LINES {
            lines.push(Line { name: name(), len: 0, width: 1, stretches: Vec::new() });
        }
        lines.get_mut(line).map_or_else(|| self.has_more_lines = true, |line| line.add(height));
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        if self.has_more_lines {
            note(format_args!("{} shows only the first {MOST_LINES} series", path.display()));
        }
        #[cfg(feature = "plots")]
        {
            use truesum_io::{Panel, Series, write_plot};
            let series =
                |lines: &[Line]| lines.iter().map(|line| Series::line(&line.name, line.points())).collect();
            write_plot(
                path,
                &Vec::from_iter(
                    self.panels.iter().map(|(title, lines)| Panel::new(self.across, title, series(lines))),
                ),
            )?;
        }
        check_is_built()
    }
}
