//! Lines, bands and dots, and their keys in a legend.

use super::Series;
use super::shapes::{Colour, Drawing, Form, Point};

/// Okabe and Ito's, which people with any colour vision can tell apart.
const COLOURS: [Colour; 8] = [0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x000000, 0x999999];
/// A line shows through the gaps of those above it, and can be told from them with no colour at all.
const DASHES: [&[f32]; 8] = [
    &[],
    &[10.0, 4.0],
    &[5.0, 4.0],
    &[11.0, 3.0, 2.0, 3.0],
    &[2.0, 3.0],
    &[8.0, 3.0, 2.0, 3.0, 2.0, 3.0],
    &[6.0, 7.0],
    &[2.0, 6.0],
];
pub const KEY_WIDTH: f64 = 30.0;

/// How one of a panel's series looks.
#[derive(Clone, Copy)]
pub struct Style {
    colour: Colour,
    width: f64,
    dashes: &'static [f32],
}

impl Style {
    /// Each line is thinner than those under it, so that it never covers one.
    pub fn of(index: usize, count: usize) -> Style {
        let width = 1.8 + (count as f64 - 1.0 - 2.0 * index as f64) * (0.7 / count as f64);
        Style { colour: COLOURS[index % 8], width, dashes: DASHES[(index + index / 8) % 8] }
    }

    fn line(self, drawing: &mut Drawing, points: Vec<Point>) {
        drawing.add(Form::Line { points, width: self.width, dashes: self.dashes }, self.colour, 0.9);
    }

    fn dot(self, drawing: &mut Drawing, centre: Point, radius: f64) {
        drawing.add(Form::Dot { centre, radius }, self.colour, 0.75);
    }

    /// `place` takes a point of the data to the drawing.
    pub fn errors(self, drawing: &mut Drawing, series: &Series, place: &dyn Fn(Point) -> Point) {
        let ends = series.points.iter().zip(&series.band).map(|([x, _], band)| band.map(|y| [*x, y]));
        let ends = Vec::from_iter(ends.filter(|ends| ends.iter().all(is_finite)).map(|ends| ends.map(place)));
        if series.radii.is_empty() && ends.len() > 1 {
            let outline = ends.iter().map(|ends| ends[0]).chain(ends.iter().rev().map(|ends| ends[1]));
            drawing.add(Form::Area(outline.collect()), self.colour, 0.25);
        } else {
            for ends in ends {
                drawing.add(Form::Line { points: ends.into(), width: 2.0, dashes: &[] }, self.colour, 0.6);
            }
        }
    }

    pub fn points(self, drawing: &mut Drawing, series: &Series, place: &dyn Fn(Point) -> Point) {
        let points = Vec::from_iter(series.points.iter().copied().filter(is_finite).map(place));
        match points[..] {
            _ if !series.radii.is_empty() => {
                let dots = series.points.iter().zip(&series.radii).filter(|(point, _)| is_finite(point));
                dots.for_each(|(&point, &radius)| self.dot(drawing, place(point), radius));
            }
            [] => {}
            [only] => self.dot(drawing, only, 3.0),
            _ => self.line(drawing, points),
        }
    }

    /// From the middle of its left edge.
    pub fn key(self, drawing: &mut Drawing, series: &Series, [left, y]: Point) {
        let right = left + KEY_WIDTH;
        if !series.radii.is_empty() || series.points.len() <= 1 {
            return self.dot(drawing, [left + KEY_WIDTH / 2.0, y], 5.0);
        } else if !series.band.is_empty() {
            let corners = vec![[left, y - 5.0], [right, y - 5.0], [right, y + 5.0], [left, y + 5.0]];
            drawing.add(Form::Area(corners), self.colour, 0.25);
        }
        self.line(drawing, vec![[left, y], [right, y]]);
    }
}

fn is_finite(point: &Point) -> bool {
    point.iter().all(|value| value.is_finite())
}
