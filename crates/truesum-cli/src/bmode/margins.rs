//! What is drawn beside the echoes: a scale of depth on the left, and a bar of grey levels on the right.

use anyhow::Result;
use truesum::View;
use truesum_bmode::{Compression, Reference};
use truesum_io::{Picture, ticks};

/// Labels are enlarged once for each this many rows.
const ROWS_PER_ZOOM: usize = 600;

/// A picture with a place for each frame.
pub struct Canvas {
    pub picture: Picture,
    pub corner: [usize; 2],
    pub width: usize,
}

#[derive(Clone, Copy)]
pub struct Depths<'a> {
    pub first: f64,
    pub per_row: f64,
    pub unit: &'a str,
}

/// Labels at rows, under a title.
struct Axis<'a> {
    title: &'a str,
    marks: Vec<(usize, String)>,
}

impl Axis<'_> {
    fn letters(&self) -> usize {
        self.marks.iter().map(|(_, text)| text.len()).chain([self.title.chars().count()]).max().unwrap_or(0)
    }
}

/// `bar` is the compression whose levels it shows, and its dynamic range.
pub fn draw(
    [width, height]: [usize; 2],
    depths: Option<Depths<'_>>,
    bar: Option<(&Compression, f64)>,
) -> Result<Canvas> {
    let zoom = (height / ROWS_PER_ZOOM).clamp(1, 16);
    let ([letter, line], last_row) = (Picture::LETTER.map(|dots| dots * zoom), (height - 1) as f64);
    let most_marks = (height / (3 * line)).clamp(1, 10);
    let scale = depths.map(|Depths { first, per_row, unit }| {
        let marks = ticks(first.max(0.0), first + last_row * per_row + per_row / 2.0, most_marks).into_iter();
        Axis {
            title: unit,
            marks: marks.map(|(depth, text)| (((depth - first) / per_row).round() as usize, text)).collect(),
        }
    });
    let decibels = bar.map(|(_, range)| {
        let marks = ticks(-range, 0.0, most_marks).into_iter();
        Axis {
            title: "dB",
            marks: marks.map(|(level, text)| ((-level / range * last_row).round() as usize, text)).collect(),
        }
    });

    let (top, bottom) = if scale.is_some() || decibels.is_some() { (2 * line, line) } else { (0, 0) };
    let left = scale.as_ref().map_or(0, |axis| (axis.letters() + 3) * letter);
    let right = decibels.as_ref().map_or(0, |axis| (axis.letters() + 7) * letter);
    let mut picture = Picture::new(left + width + right, top + height + bottom, 0);
    let mut mark = |axis: &Axis<'_>, tick_at: usize, text_at: &dyn Fn(usize) -> usize| {
        picture.label([text_at(axis.title.chars().count()), line / 4], axis.title, zoom);
        for (row, text) in &axis.marks {
            picture.fill([tick_at, top + row], [letter * 2 / 3, zoom], 255);
            picture.label([text_at(text.len()), top + row - line / 2], text, zoom);
        }
    };
    if let Some(axis) = &scale {
        mark(axis, left - letter, &|letters| left - (letters + 2) * letter + letter / 2);
    }
    if let Some((axis, (compression, range))) = decibels.zip(bar) {
        let x = left + width + 2 * letter;
        mark(&axis, x + 2 * letter, &|_| x + 3 * letter);
        let ramp: Vec<_> =
            (0..height).map(|row| 10f64.powf(-range * row as f64 / last_row.max(1.0) / 20.0)).collect();
        let levels = compression
            .clone()
            .reference(Reference::Fixed(1.0))
            .run(View::from(&ramp).reshape(&[height, 1])?)?;
        for (row, &level) in levels.grey.as_slice()?.iter().enumerate() {
            picture.fill([x, top + row], [2 * letter, 1], level);
        }
    }
    Ok(Canvas { picture, corner: [left, top], width })
}
