//! Places the axes, their text and the legends. The margins grow to hold all of it.

use super::Panel;
use super::font::{Font, LEADING};
use super::marks::{KEY_WIDTH, Style};
use super::shapes::{Colour, Drawing, Point, Text};
use crate::ticks;

/// Of the area within a panel's axes.
const WIDTH: f64 = 520.0;
const HEIGHT: f64 = 260.0;
const LEAST_MAP_HEIGHT: f64 = 130.0;
/// The widest line of a name in a legend, and of a category.
const NAME_WIDTH: f64 = 300.0;
const CATEGORY_WIDTH: f64 = 112.0;
const GAP: f64 = 14.0;
const GRID: Colour = 0xe8e8e8;
const AXES: Colour = 0x444444;

/// A panel with its scales and its text settled.
struct Frame<'a> {
    panel: &'a Panel,
    size: [f64; 2],
    ranges: [[f64; 2]; 2],
    /// Each axis's ticks, with their lines of text.
    ticks: [Vec<(f64, Vec<String>)>; 2],
    /// The lines of each axis's title and unit.
    titles: [Vec<String>; 2],
}

/// All the data along an axis, and a margin.
fn range_of(panel: &Panel, axis: usize) -> [f64; 2] {
    if axis == 0 && !panel.categories.is_empty() {
        return [-0.5, panel.categories.len() as f64 - 0.5];
    }
    let bands = panel.series.iter().filter(|_| axis == 1).flat_map(|series| series.band.as_flattened());
    let values = panel.series.iter().flat_map(|series| &series.points).map(|point| &point[axis]).chain(bands);
    let [least, greatest] = values
        .filter(|value| value.is_finite())
        .map(|&value| [value; 2])
        .reduce(|[least, greatest], [value, _]| [least.min(value), greatest.max(value)])
        .unwrap_or([0.0, 1.0]);
    let margin = Some(0.03 * greatest - 0.03 * least).filter(|margin| margin.is_normal());
    let margin = margin.unwrap_or(0.5 * least.abs().max(1.0));
    [(least - margin).max(f64::MIN), (greatest + margin).min(f64::MAX)]
}

fn widest<'a>(font: &Font, lines: impl IntoIterator<Item = &'a String>) -> f64 {
    lines.into_iter().map(|line| font.width(line)).fold(0.0, f64::max)
}

impl<'a> Frame<'a> {
    fn new(panel: &'a Panel, font: &Font) -> Frame<'a> {
        let mut ranges = [range_of(panel, 0), range_of(panel, 1)];
        let mut size = [WIDTH.max((CATEGORY_WIDTH + 6.0) * panel.categories.len() as f64), HEIGHT];
        if panel.is_map {
            let spans = ranges.map(|[least, greatest]| greatest - least);
            let per_pixel = spans[0].max(spans[1]) / WIDTH;
            size[1] = (spans[1] / per_pixel).clamp(LEAST_MAP_HEIGHT, WIDTH).round();
            ranges = [0, 1].map(|axis| [ranges[axis][0], ranges[axis][0] + per_pixel * size[axis]]);
        }
        let numbers = |axis: usize, most: usize| {
            let ticks = ticks(ranges[axis][0], ranges[axis][1], most).into_iter();
            // Too narrow or too wide a range has one tick, with all its digits.
            let short = |value: f64, text: String| if text.len() > 24 { format!("{value:e}") } else { text };
            Vec::from_iter(ticks.map(|(value, text)| (value, vec![short(value, text)])))
        };
        let across = if panel.categories.is_empty() {
            let label = widest(font, numbers(0, 8).iter().flat_map(|(_, lines)| lines));
            numbers(0, ((size[0] / (label + GAP)) as usize).min(8))
        } else {
            let names = panel.categories.iter().enumerate();
            names.map(|(at, name)| (at as f64, font.lines(name, CATEGORY_WIDTH))).collect()
        };
        let titles = [0, 1].map(|axis| {
            let (mut lines, room) = (font.lines(&panel.titles[axis], size[axis]), size[axis] + GAP);
            let unit = Some(&panel.units[axis]).filter(|unit| !unit.is_empty());
            let unit = unit.map_or(Vec::new(), |unit| font.lines(&format!("({unit})"), size[axis]));
            // A unit follows the title's last line if all of it fits there.
            match (lines.last_mut(), &unit[..]) {
                (Some(last), [whole]) if font.width(&format!("{last} {whole}")) <= room => {
                    *last += &format!(" {whole}")
                }
                _ => lines.extend(unit),
            }
            lines
        });
        Frame { panel, size, ranges, ticks: [across, numbers(1, (size[1] / 36.0) as usize)], titles }
    }

    fn tick_width(&self, font: &Font, axis: usize) -> f64 {
        widest(font, self.ticks[axis].iter().flat_map(|(_, lines)| lines))
    }

    fn left_margin(&self, font: &Font) -> f64 {
        let beside = LEADING * self.titles[1].len() as f64 + self.tick_width(font, 1) + 2.0 * GAP;
        beside.max(self.tick_width(font, 0) / 2.0).ceil()
    }

    /// Draws it with the top left of its axes here, and makes the drawing large enough.
    fn draw(&self, drawing: &mut Drawing, font: &Font, [left, top]: Point) {
        let (right, bottom) = (left + self.size[0], top + self.size[1]);
        // Halved, since a difference may overflow.
        let share = |axis: usize, value: f64| {
            let [least, greatest] = self.ranges[axis].map(|end| end / 2.0);
            (value / 2.0 - least) / (greatest - least)
        };
        let place = |[x, y]: Point| [left + share(0, x) * self.size[0], bottom - share(1, y) * self.size[1]];
        let mut below = bottom;
        for (value, lines) in &self.ticks[0] {
            let [x, _] = place([*value, 0.0]);
            drawing.rule(&[[x, top], [x, bottom]], GRID);
            for (line, words) in (1..).zip(lines) {
                let y = bottom + LEADING * f64::from(line);
                drawing.label(words.clone(), [x, y], 0.5);
                below = below.max(y);
            }
        }
        for (value, lines) in &self.ticks[1] {
            let [_, y] = place([0.0, *value]);
            drawing.rule(&[[left, y], [right, y]], GRID);
            drawing.label(lines.concat(), [left - 6.0, y + 4.0], 1.0);
        }
        drawing.rule(&[[left, top], [left, bottom], [right, bottom]], AXES);
        for words in self.titles[0].iter().cloned() {
            below += LEADING;
            let anchor = ([(left + right) / 2.0, below + 3.0], 0.5);
            drawing.write(Text { words, anchor, is_turned: false });
        }
        for (line, words) in (1..).zip(self.titles[1].iter().cloned()) {
            let anchor = ([LEADING * f64::from(line) + 2.0, (top + bottom) / 2.0], 0.5);
            drawing.write(Text { words, anchor, is_turned: true });
        }

        let all = &self.panel.series;
        let styled = || all.iter().enumerate().map(|(at, series)| (series, Style::of(at, all.len())));
        styled().for_each(|(series, style)| style.errors(drawing, series, &place));
        styled().for_each(|(series, style)| style.points(drawing, series, &place));
        let (names_left, mut y) = (right + GAP + KEY_WIDTH + 6.0, top + 6.0);
        let mut width = right + self.tick_width(font, 0) / 2.0;
        for (series, style) in styled().filter(|(series, _)| !series.name.is_empty()) {
            style.key(drawing, series, [right + GAP, y]);
            for line in font.lines(&series.name, NAME_WIDTH) {
                width = width.max(names_left + font.width(&line));
                drawing.label(line, [names_left, y + 4.5], 0.0);
                y += LEADING;
            }
            y += 3.0;
        }
        drawing.size = [drawing.size[0].max(width + GAP).ceil(), (below.max(y) + GAP).ceil()];
    }
}

/// The panels' axes line up on the left.
pub fn draw(panels: &[Panel], font: &Font) -> Drawing {
    let frames = Vec::from_iter(panels.iter().map(|panel| Frame::new(panel, font)));
    let left = frames.iter().map(|frame| frame.left_margin(font)).fold(0.0, f64::max);
    let mut drawing = Drawing { size: [WIDTH, 4.0], ..Drawing::default() };
    for frame in frames {
        let top = drawing.size[1] + GAP;
        frame.draw(&mut drawing, font, [left, top]);
    }
    drawing
}
