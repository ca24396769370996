//! A drawing as PNG.

use std::io::{self, Write};

use ttf_parser::OutlineBuilder;
use zeno::{Command, Fill, Join, Mask, PathBuilder, Stroke, Style, Transform, Vector};

use super::font::Font;
use super::shapes::{Drawing, Form, Point, Shape, Text};
use crate::PngWriter;

/// The picture's pixels along one of the drawing's, which makes 300 to the inch across a column of a journal.
const ZOOM: f32 = 2.0;
const MOST_PIXELS: usize = 1 << 27;

/// Adds letters' outlines to a path.
struct Pen {
    path: Vec<Command>,
    /// From the font's units to the drawing's.
    transform: Transform,
}

impl Pen {
    fn at(&self, x: f32, y: f32) -> Vector {
        self.transform.transform_point(Vector::new(x, y))
    }
}

impl OutlineBuilder for Pen {
    fn move_to(&mut self, x: f32, y: f32) {
        self.path.push(Command::MoveTo(self.at(x, y)));
    }

    fn line_to(&mut self, x: f32, y: f32) {
        self.path.push(Command::LineTo(self.at(x, y)));
    }

    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        self.path.push(Command::QuadTo(self.at(x1, y1), self.at(x, y)));
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        self.path.push(Command::CurveTo(self.at(x1, y1), self.at(x2, y2), self.at(x, y)));
    }

    fn close(&mut self) {
        self.path.push(Command::Close);
    }
}

fn outline(Text { words, anchor: ([x, y], share), is_turned }: &Text, font: &Font) -> Vec<Command> {
    let scale = font.scale() as f32;
    let (mut pen, mut along) =
        (Pen { path: Vec::new(), transform: Transform::IDENTITY }, -share * font.width(words));
    for (glyph, width) in words.chars().map(|letter| font.letter(letter)) {
        pen.transform = match is_turned {
            true => Transform::new(0.0, -scale, -scale, 0.0, *x as f32, (y - along) as f32),
            false => Transform::new(scale, 0.0, 0.0, -scale, (x + along) as f32, *y as f32),
        };
        glyph.and_then(|glyph| font.face.outline_glyph(glyph, &mut pen));
        along += width;
    }
    pen.path
}

fn through(points: &[Point]) -> Vec<Command> {
    let command = |(at, point): (usize, &Point)| {
        (if at == 0 { Command::MoveTo } else { Command::LineTo })(point.map(|place| place as f32).into())
    };
    points.iter().enumerate().map(command).collect()
}

fn path_of<'a>(form: &'a Form, font: &Font) -> (Vec<Command>, Style<'a>) {
    match form {
        Form::Line { points, width, dashes } => {
            (through(points), (*Stroke::new(*width as f32).join(Join::Bevel).dash(dashes, 0.0)).into())
        }
        Form::Rule(points) => (through(points), Stroke::new(1.0).into()),
        Form::Area(points) => ([through(points), vec![Command::Close]].concat(), Fill::NonZero.into()),
        Form::Dot { centre, radius } => {
            let mut path = Vec::new();
            path.add_circle(centre.map(|place| place as f32), *radius as f32);
            (path, Fill::NonZero.into())
        }
        Form::Text(text) => (outline(text, font), Fill::NonZero.into()),
    }
}

pub fn write(to: &mut dyn Write, drawing: &Drawing, font: &Font) -> io::Result<()> {
    let size @ [width, height] = drawing.size.map(|side| (side as f32 * ZOOM) as usize);
    if width * height > MOST_PIXELS {
        return Err(io::Error::other(format!(
            "{width} by {height} pixels are past the limit of 2^27; use .svg"
        )));
    }
    let mut pixels = vec![[255u8; 3]; width * height];
    for Shape { form, colour, opacity } in &drawing.shapes {
        let ((path, style), [_, colour @ ..]) = (path_of(form, font), colour.to_be_bytes());
        let zoom = Transform::scale(ZOOM, ZOOM);
        let bounds = zeno::bounds(&path[..], style, Some(zoom));
        let (left, top) = (bounds.min.x as usize, bounds.min.y as usize);
        let (right, bottom) =
            ((bounds.max.x as usize + 1).min(width), (bounds.max.y as usize + 1).min(height));
        if right <= left || bottom <= top {
            continue;
        }
        let (cover, _) = Mask::new(&path[..])
            .style(style)
            .transform(Some(zoom.then_translate(-(left as f32), -(top as f32))))
            .size((right - left) as u32, (bottom - top) as u32)
            .render();
        for (row, cover) in pixels[top * width..].chunks_mut(width).zip(cover.chunks(right - left)) {
            for (pixel, &cover) in row[left..].iter_mut().zip(cover).filter(|(_, cover)| **cover > 0) {
                let share = f64::from(cover) / 255.0 * opacity;
                let blend = |under: u8, over: u8| f64::from(under) * (1.0 - share) + f64::from(over) * share;
                *pixel = std::array::from_fn(|at| (blend(pixel[at], colour[at]) + 0.5) as u8);
            }
        }
    }
    let mut png = PngWriter::in_colour(to, size, 1, 1.0)?;
    png.frame(pixels.as_flattened())?;
    png.finish()
}
