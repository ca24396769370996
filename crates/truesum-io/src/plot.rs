//! Plots, as SVG.

use std::fmt::Write;
use std::path::Path;

use crate::{Error, ticks, write_whole};

/// Okabe and Ito's, which people with any colour vision can tell apart.
const COLOURS: [&str; 8] =
    ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999"];
const WIDTH: f64 = 760.0;
const LEFT: f64 = 84.0;
const RIGHT: f64 = 590.0;
const MARGINS: [f64; 2] = [18.0, 48.0];

/// Some points, and how they are drawn.
#[derive(Debug, Clone, Default)]
pub struct Series {
    /// Its name in the legend.
    pub name: String,
    /// The x and y of each point.
    pub points: Vec<[f64; 2]>,
    /// For a line, nothing or the least and greatest y of a band around each point.
    pub band: Vec<[f64; 2]>,
    /// For dots in place of a line, the radius of each, in pixels.
    pub radii: Vec<f64>,
}

impl Series {
    /// A line with no band.
    pub fn line(name: impl Into<String>, points: impl IntoIterator<Item = [f64; 2]>) -> Series {
        Series { name: name.into(), points: points.into_iter().collect(), ..Series::default() }
    }
}

/// One pair of axes.
#[derive(Debug, Clone, Default)]
pub struct Panel {
    /// The titles of the x axis and the y axis.
    pub titles: [String; 2],
    /// What is drawn, the last on top.
    pub series: Vec<Series>,
    /// Whether it is square, with one scale for both axes.
    pub is_map: bool,
}

fn escaped(text: &str) -> String {
    text.replace(char::is_control, " ").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

impl Panel {
    /// A panel with these titles.
    pub fn new(x: &str, y: &str, series: Vec<Series>) -> Panel {
        Panel { titles: [x.into(), y.into()], series, is_map: false }
    }

    fn height(&self) -> f64 {
        MARGINS[0] + MARGINS[1] + if self.is_map { RIGHT - LEFT } else { 270.0 }
    }

    fn ranges(&self) -> [[f64; 2]; 2] {
        let range = |axis: usize| {
            let bands =
                self.series.iter().filter(|_| axis == 1).flat_map(|series| series.band.as_flattened());
            let values = self
                .series
                .iter()
                .flat_map(|series| &series.points)
                .map(|point| &point[axis])
                .chain(bands)
                .filter(|value| value.is_finite());
            let [least, greatest] = values
                .fold(None, |range: Option<[f64; 2]>, &value| {
                    Some(range.map_or([value; 2], |[a, b]| [a.min(value), b.max(value)]))
                })
                .unwrap_or([0.0, 1.0]);
            let margin =
                if greatest > least { 0.03 * (greatest - least) } else { 0.5 * least.abs().max(1.0) };
            [least - margin, greatest + margin]
        };
        let ranges = [range(0), range(1)];
        let side = ranges.iter().map(|[least, greatest]| greatest - least).fold(0.0, f64::max);
        if self.is_map { ranges.map(|[least, _]| [least, least + side]) } else { ranges }
    }

    fn draw(&self, svg: &mut String, top: f64) -> std::fmt::Result {
        let ([xs, ys], top, bottom) = (self.ranges(), top + MARGINS[0], top + self.height() - MARGINS[1]);
        let x = |value: f64| LEFT + (value - xs[0]) / (xs[1] - xs[0]) * (RIGHT - LEFT);
        let y = |value: f64| bottom + (value - ys[0]) / (ys[1] - ys[0]) * (top - bottom);
        for (value, text) in ticks(xs[0], xs[1], 8) {
            let at = x(value);
            writeln!(
                svg,
                r##"<path d="M{at:.1} {top}V{bottom}" stroke="#eee"/><text x="{at:.1}" y="{}" text-anchor="middle">{text}</text>"##,
                bottom + 17.0
            )?;
        }
        for (value, text) in ticks(ys[0], ys[1], 7) {
            let at = y(value);
            writeln!(
                svg,
                r##"<path d="M{LEFT} {at:.1}H{RIGHT}" stroke="#eee"/><text x="{}" y="{:.1}" text-anchor="end">{text}</text>"##,
                LEFT - 6.0,
                at + 4.0
            )?;
        }
        let [across, up] = self.titles.each_ref().map(|title| escaped(title));
        writeln!(svg, r##"<path d="M{LEFT} {top}V{bottom}H{RIGHT}" stroke="#444" fill="none"/>"##)?;
        writeln!(
            svg,
            r#"<text x="{}" y="{}" text-anchor="middle">{across}</text>"#,
            (LEFT + RIGHT) / 2.0,
            bottom + 37.0
        )?;
        writeln!(
            svg,
            r#"<text transform="translate(16 {}) rotate(-90)" text-anchor="middle">{up}</text>"#,
            (top + bottom) / 2.0
        )?;

        let path = |points: &mut dyn Iterator<Item = [f64; 2]>| -> String {
            points
                .filter(|point| point.iter().all(|value| value.is_finite()))
                .map(|[a, b]| format!("{:.1},{:.1} ", x(a), y(b)))
                .collect()
        };
        for (at, (Series { name, points, band, radii }, colour)) in
            self.series.iter().zip(COLOURS.iter().cycle()).enumerate()
        {
            if !band.is_empty() {
                let edge =
                    |side: usize| points.iter().zip(band).map(move |(point, band)| [point[0], band[side]]);
                writeln!(
                    svg,
                    r#"<polygon points="{}" fill="{colour}" opacity="0.2"/>"#,
                    path(&mut edge(0).chain(edge(1).rev()))
                )?;
            }
            if radii.is_empty() {
                writeln!(
                    svg,
                    r#"<polyline points="{}" stroke="{colour}" stroke-width="1.8" fill="none"/>"#,
                    path(&mut points.iter().copied())
                )?;
            }
            for (&[a, b], radius) in
                points.iter().zip(if points.len() == 1 && radii.is_empty() { &[3.0] } else { &radii[..] })
            {
                writeln!(
                    svg,
                    r#"<circle cx="{:.1}" cy="{:.1}" r="{radius:.1}" fill="{colour}" opacity="0.7"/>"#,
                    x(a),
                    y(b)
                )?;
            }
            if !name.is_empty() {
                let (left, line) = (RIGHT + 14.0, top + 19.0 * at as f64);
                writeln!(
                    svg,
                    r#"<path d="M{left} {line}h12v12h-12z" fill="{colour}"/><text x="{}" y="{}">{}</text>"#,
                    left + 18.0,
                    line + 11.0,
                    escaped(name)
                )?;
            }
        }
        Ok(())
    }
}

/// Writes panels, one above another, whole or not at all.
pub fn write_plot(path: &Path, panels: &[Panel]) -> Result<(), Error> {
    let (height, mut top): (f64, _) = (panels.iter().map(Panel::height).sum(), 0.0);
    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" font-family="sans-serif" font-size="13">"#
    );
    svg += "\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n";
    for panel in panels {
        panel.draw(&mut svg, top).expect("a string takes any text");
        top += panel.height();
    }
    write_whole(path, |file| writeln!(file, "{svg}</svg>"))
}
