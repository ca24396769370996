//! What a plot is made of, in pixels from its top left corner.

pub type Point = [f64; 2];

/// As 0xRRGGBB.
pub type Colour = u32;

pub enum Form {
    /// Its dashes are the lengths that are drawn and left out, in turn.
    Line {
        points: Vec<Point>,
        width: f64,
        dashes: &'static [f32],
    },
    /// A thin line of the axes or their grid.
    Rule(Vec<Point>),
    Area(Vec<Point>),
    Dot {
        centre: Point,
        radius: f64,
    },
    Text(Text),
}

pub struct Text {
    pub words: String,
    /// A point of the baseline, and the share of the text that comes before it: 0, 1/2 or 1.
    pub anchor: (Point, f64),
    /// Whether it reads from the bottom up.
    pub is_turned: bool,
}

pub struct Shape {
    pub form: Form,
    pub colour: Colour,
    pub opacity: f64,
}

/// Shapes on white, the last on top.
#[derive(Default)]
pub struct Drawing {
    pub size: [f64; 2],
    pub shapes: Vec<Shape>,
}

impl Drawing {
    pub fn add(&mut self, form: Form, colour: Colour, opacity: f64) {
        self.shapes.push(Shape { form, colour, opacity });
    }

    pub fn rule(&mut self, points: &[Point], colour: Colour) {
        self.add(Form::Rule(points.into()), colour, 1.0);
    }

    pub fn write(&mut self, text: Text) {
        self.add(Form::Text(text), 0, 1.0);
    }

    pub fn label(&mut self, words: String, at: Point, share: f64) {
        self.write(Text { words, anchor: (at, share), is_turned: false });
    }
}
