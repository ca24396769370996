//! The measures of text. DejaVu Sans is wider than most fonts, so what fits in it fits in a viewer's own.

use ttf_parser::{Face, GlyphId};

/// The font's size, and the distance between lines, in pixels.
pub const SIZE: f64 = 13.0;
pub const LEADING: f64 = 17.0;
/// A text that needs more lines ends in an ellipsis.
const MOST_LINES: usize = 8;

pub struct Font {
    pub face: Face<'static>,
    /// Whether no other font will be there for the letters that this one lacks.
    is_alone: bool,
}

impl Font {
    pub fn new(is_alone: bool) -> Font {
        Font { face: Face::parse(dejavu::sans::regular(), 0).expect("the font is whole"), is_alone }
    }

    /// The pixels in one of the font's own units.
    pub fn scale(&self) -> f64 {
        SIZE / f64::from(self.face.units_per_em())
    }

    /// A letter's glyph and width. One that the font lacks is taken to be square.
    pub fn letter(&self, letter: char) -> (Option<GlyphId>, f64) {
        let glyph = self.face.glyph_index(letter);
        let advance = glyph.and_then(|glyph| self.face.glyph_hor_advance(glyph));
        (glyph, advance.map_or(SIZE, |advance| f64::from(advance) * self.scale()))
    }

    pub fn width(&self, text: &str) -> f64 {
        text.chars().map(|letter| self.letter(letter).1).sum()
    }

    /// A user's text in lines of at most this width, which break at a space or `_` where they can. A letter that
    /// cannot be drawn is spelled by its number, so that two names never look alike.
    pub fn lines(&self, text: &str, width: f64) -> Vec<String> {
        let shown = |letter: char| match letter {
            // XML has no way to hold these.
            _ if letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}') => " ".into(),
            _ if self.is_alone && self.face.glyph_index(letter).is_none() => {
                format!("<U+{:04X}>", u32::from(letter))
            }
            _ => letter.to_string(),
        };
        let (mut lines, mut line) = (Vec::new(), String::new());
        for letter in text.chars().map(shown) {
            if self.width(&line) + self.width(&letter) > width {
                if lines.len() + 1 == MOST_LINES {
                    line.pop();
                    line.push('…');
                    break;
                }
                let rest = line.split_off(line.rfind([' ', '_']).map_or(line.len(), |at| at + 1));
                lines.push(std::mem::replace(&mut line, rest).trim_end().to_owned());
            }
            line += &letter;
        }
        lines.extend(Some(line).filter(|line| !line.is_empty()));
        lines
    }
}
