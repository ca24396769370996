//! A drawing as SVG, whose text is text.

use std::io::{self, Write};

use super::font::SIZE;
use super::shapes::{Drawing, Form, Point, Shape, Text};

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn listed(points: &[Point]) -> String {
    Vec::from_iter(points.iter().map(|[x, y]| format!("{x:.1},{y:.1}"))).join(" ")
}

pub fn write(to: &mut dyn Write, Drawing { size: [width, height], shapes }: &Drawing) -> io::Result<()> {
    writeln!(
        to,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="{SIZE}" stroke-linejoin="round">"#
    )?;
    writeln!(to, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
    for Shape { form, colour, opacity } in shapes {
        let paint = format!(r##""#{colour:06x}" opacity="{opacity}""##);
        match form {
            Form::Rule(points) => {
                writeln!(to, r##"<path d="M{}" stroke="#{colour:06x}" fill="none"/>"##, listed(points))
            }
            Form::Line { points, width, dashes } => {
                let dashes = Vec::from_iter(dashes.iter().map(f32::to_string)).join(" ");
                writeln!(
                    to,
                    r#"<polyline points="{}" stroke={paint} stroke-width="{width:.2}" stroke-dasharray="{}" fill="none"/>"#,
                    listed(points),
                    if dashes.is_empty() { "none" } else { &dashes }
                )
            }
            Form::Area(points) => writeln!(to, r#"<polygon points="{}" fill={paint}/>"#, listed(points)),
            Form::Dot { centre: [x, y], radius } => {
                writeln!(to, r#"<circle cx="{x:.1}" cy="{y:.1}" r="{radius:.1}" fill={paint}/>"#)
            }
            Form::Text(Text { words, anchor: ([x, y], share), is_turned }) => {
                let place = match is_turned {
                    true => format!(r#"transform="translate({x:.1} {y:.1}) rotate(-90)""#),
                    false => format!(r#"x="{x:.1}" y="{y:.1}""#),
                };
                let anchor = ["start", "middle", "end"][(2.0 * share) as usize];
                writeln!(to, r#"<text {place} text-anchor="{anchor}">{}</text>"#, escaped(words))
            }
        }?;
    }
    writeln!(to, "</svg>")
}
