//! What is drawn around the echoes: a scale of depth on the left, one of width below, and bars on the right.

use truesum_io::{Picture, ticks};

/// Labels are enlarged once for each this many rows.
const ROWS_PER_ZOOM: usize = 600;

/// A picture with a place for each frame: one plane of grey, or three of red, green and blue.
pub struct Canvas {
    pub planes: Vec<Picture>,
    pub corner: [usize; 2],
    pub width: usize,
}

/// Where the middles of the pixels lie along one side.
#[derive(Clone, Copy)]
pub struct Scale<'a> {
    pub first: f64,
    pub step: f64,
    pub unit: &'a str,
}

impl<'a> Scale<'a> {
    /// That of `pixels` which cover the cells about `samples`, the first at `first` and each `spacing` from the last.
    pub fn covering(first: f64, spacing: f64, samples: usize, pixels: usize, unit: &'a str) -> Scale<'a> {
        let step = spacing * (samples as f64 / pixels as f64);
        Scale { first: first + (step - spacing) / 2.0, step, unit }
    }
}

/// What the colours stand for, from the top row to the bottom one.
pub struct Bar {
    pub unit: &'static str,
    pub ends: [f64; 2],
    pub colours: Vec<[u8; 3]>,
}

impl Bar {
    /// The value at each row.
    pub fn values([top, bottom]: [f64; 2], height: usize) -> impl Iterator<Item = f64> {
        (0..height).map(move |row| top + (bottom - top) * row as f64 / (height - 1).max(1) as f64)
    }
}

#[derive(Default)]
pub struct Margins<'a> {
    pub depth: Option<Scale<'a>>,
    pub lateral: Option<Scale<'a>>,
    pub bars: Vec<Bar>,
    pub is_in_colour: bool,
}

/// Labels at pixels, with a title.
struct Axis<'a> {
    title: &'a str,
    marks: Vec<(usize, String)>,
}

impl<'a> Axis<'a> {
    /// Round values over so many pixels, none below `least`.
    fn along(
        Scale { first, step, unit }: Scale<'a>,
        pixels: usize,
        least: f64,
        most_marks: usize,
    ) -> Axis<'a> {
        let marks = ticks((first - step / 2.0).max(least), first + (pixels as f64 - 0.5) * step, most_marks);
        let pixel = |value: f64| (((value - first) / step).round() as usize).min(pixels - 1);
        Axis { title: unit, marks: marks.into_iter().map(|(value, text)| (pixel(value), text)).collect() }
    }

    fn beside(&Bar { unit, ends: [top, bottom], .. }: &Bar, height: usize, most_marks: usize) -> Axis<'a> {
        let row = |value: f64| ((top - value) / (top - bottom) * (height - 1) as f64).round() as usize;
        let marks = ticks(bottom, top, most_marks).into_iter().map(|(value, text)| (row(value), text));
        Axis { title: unit, marks: marks.collect() }
    }

    fn letters(&self) -> usize {
        self.marks.iter().map(|(_, text)| text.len()).chain([self.title.chars().count()]).max().unwrap_or(0)
    }
}

impl Margins<'_> {
    pub fn around(&self, [width, height]: [usize; 2]) -> Canvas {
        let zoom = (height / ROWS_PER_ZOOM).clamp(1, 16);
        let [letter, line] = Picture::LETTER.map(|dots| dots * zoom);
        let (most_marks, tick) = ((height / (3 * line)).clamp(1, 10), letter * 2 / 3);
        let depth = self.depth.map(|scale| Axis::along(scale, height, 0.0, most_marks));
        let lateral = self.lateral.map(|scale| {
            let widest = Axis::along(scale, width, f64::MIN, 10).letters();
            Axis::along(scale, width, f64::MIN, (width / ((widest + 3) * letter)).clamp(1, 10))
        });
        let bars: Vec<_> = self.bars.iter().map(|bar| (bar, Axis::beside(bar, height, most_marks))).collect();

        let is_bare = depth.is_none() && lateral.is_none() && bars.is_empty();
        let (top, bottom) =
            if is_bare { (0, 0) } else { (2 * line, if lateral.is_some() { 3 * line } else { line }) };
        let overhang = lateral.as_ref().map_or(0, |axis| (axis.letters() / 2 + 1) * letter);
        let left = depth.as_ref().map_or(0, |axis| (axis.letters() + 3) * letter).max(overhang);
        let room = |axis: &Axis<'_>| (axis.letters() + 7) * letter;
        let right = bars.iter().map(|(_, axis)| room(axis)).sum::<usize>().max(overhang);
        let mut picture = Picture::new(left + width + right, top + height + bottom, 0);

        if let Some(Axis { title, marks }) = &lateral {
            let start =
                |middle: usize, text: &str| (left + middle).saturating_sub(text.chars().count() * letter / 2);
            picture.label([start(width / 2, title), top + height + 7 * line / 4], title, zoom);
            for (column, text) in marks {
                picture.fill([left + column, top + height + letter - tick], [zoom, tick], 255);
                picture.label([start(*column, text), top + height + 2 * line / 3], text, zoom);
            }
        }
        let mut mark = |axis: &Axis<'_>, tick_at: usize, text_at: &dyn Fn(usize) -> usize| {
            picture.label([text_at(axis.title.chars().count()), line / 4], axis.title, zoom);
            for (row, text) in &axis.marks {
                picture.fill([tick_at, top + row], [tick, zoom], 255);
                picture.label([text_at(text.len()), top + row - line / 2], text, zoom);
            }
        };
        if let Some(axis) = &depth {
            mark(axis, left - letter, &|letters| left - (letters + 2) * letter + letter / 2);
        }
        let (mut x, mut places) = (left + width + 2 * letter, Vec::new());
        for (bar, axis) in &bars {
            mark(axis, x + 2 * letter, &|_| x + 3 * letter);
            places.push((x, &bar.colours));
            x += room(axis);
        }

        let mut planes = vec![picture; if self.is_in_colour { 3 } else { 1 }];
        for (channel, plane) in planes.iter_mut().enumerate() {
            for (x, colours) in &places {
                for (row, colour) in colours.iter().enumerate() {
                    plane.fill([*x, top + row], [2 * letter, 1], colour[channel]);
                }
            }
        }
        Canvas { planes, corner: [left, top], width }
    }
}
