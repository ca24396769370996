//! Plots. They are laid out once, as shapes, which become SVG or PNG.

mod font;
mod layout;
mod marks;
mod png;
mod shapes;
mod svg;

use std::path::Path;

use font::Font;

use crate::{Error, write_whole};

/// Some points, and how they are drawn.
#[derive(Debug, Clone, Default)]
pub struct Series {
    /// Its name in the legend.
    pub name: String,
    /// The x and y of each point. One that is not finite is left out.
    pub points: Vec<[f64; 2]>,
    /// Nothing, or the least and greatest y at each point: a band around a line, or a bar through a dot.
    pub band: Vec<[f64; 2]>,
    /// For dots in place of a line, the radius of each, in pixels.
    pub radii: Vec<f64>,
}

impl Series {
    /// A line with no band.
    pub fn line(name: impl Into<String>, points: impl IntoIterator<Item = [f64; 2]>) -> Series {
        Series { name: name.into(), points: points.into_iter().collect(), ..Series::default() }
    }

    /// The same points, in a band that reaches each one's error above and below it.
    pub fn with_errors(self, errors: impl IntoIterator<Item = f64>) -> Series {
        let band = self.points.iter().zip(errors).map(|([_, y], error)| [y - error, y + error]).collect();
        Series { band, ..self }
    }

    /// The same points, as dots of one radius.
    pub fn with_dots(self, radius: f64) -> Series {
        Series { radii: vec![radius; self.points.len()], ..self }
    }
}

/// One pair of axes.
#[derive(Debug, Clone, Default)]
pub struct Panel {
    /// The titles of the x axis and the y axis.
    pub titles: [String; 2],
    /// Their units, which may be empty.
    pub units: [String; 2],
    /// What is drawn, the last on top.
    pub series: Vec<Series>,
    /// Whether both axes have one scale.
    pub is_map: bool,
    /// Nothing, or the names of x = 0, 1, 2 and so on, which then replace the numbers.
    pub categories: Vec<String>,
}

impl Panel {
    /// A panel with these titles.
    pub fn new(x: &str, y: &str, series: Vec<Series>) -> Panel {
        Panel { titles: [x.into(), y.into()], series, ..Panel::default() }
    }

    /// The same, with a unit after each title that has one.
    pub fn with_units(self, x: &str, y: &str) -> Panel {
        Panel { units: [x.into(), y.into()], ..self }
    }
}

/// Writes panels, one above another, whole or not at all: as PNG if the name ends in .png, and else as SVG.
pub fn write_plot(path: &Path, panels: &[Panel]) -> Result<(), Error> {
    let is_png = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("png"));
    let font = Font::new(is_png);
    let drawing = layout::draw(panels, &font);
    write_whole(
        path,
        |file| if is_png { png::write(file, &drawing, &font) } else { svg::write(file, &drawing) },
    )
}
