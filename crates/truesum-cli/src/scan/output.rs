//! Where a scan's rows go, as they come.

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use anyhow::Result;
use serde_json::{Map, Value, json};
use truesum_io::WholeFile;

use crate::present::{self, MOST_ALIGNED, keep_as_text, quote};

enum Form {
    Csv,
    Json,
    /// The first rows wait to be aligned.
    Terminal(Vec<Vec<String>>),
}

pub struct Output<'a> {
    out: &'a mut dyn Write,
    file: Option<WholeFile>,
    form: Form,
    is_json: bool,
    /// In JSON's quotes, each with a colon.
    names: Vec<String>,
    /// The cells of the current row so far, and their text.
    cells: usize,
    line: Vec<u8>,
    rows: usize,
}

impl<'a> Output<'a> {
    pub fn new(out: &'a mut dyn Write, path: Option<&Path>, is_json: bool) -> Result<Output<'a>> {
        let form = match (path, is_json) {
            (None, true) => Form::Json,
            (None, false) if io::stdout().is_terminal() => Form::Terminal(vec![Vec::new()]),
            _ => Form::Csv,
        };
        Ok(Output {
            out,
            file: path.map(WholeFile::create).transpose()?,
            form,
            is_json,
            names: Vec::new(),
            cells: 0,
            line: Vec::new(),
            rows: 0,
        })
    }

    pub fn begin(&mut self, op: &str, header: &[String]) -> io::Result<()> {
        if self.is_json {
            write!(self.out, r#"{{"op":"{op}","#)?;
        }
        if let Form::Json = self.form {
            self.names = header.iter().map(|name| format!("{}:", json!(name))).collect();
            return write!(self.out, r#""result":["#);
        }
        header.iter().for_each(|name| self.text(name.as_bytes()));
        self.end_row().map(|()| self.rows = 0)
    }

    fn cell(&mut self, write: impl FnOnce(&mut Vec<u8>, &Form)) {
        self.line.extend((self.cells > 0).then_some(b','));
        self.line.extend(self.names.get(self.cells).into_iter().flat_map(|name| name.bytes()));
        let start = self.line.len();
        write(&mut self.line, &self.form);
        if let Form::Terminal(rows) = &mut self.form {
            rows.last_mut()
                .into_iter()
                .for_each(|row| row.push(String::from_utf8_lossy(&self.line[start..]).into()));
        }
        self.cells += 1;
    }

    pub fn text(&mut self, text: &[u8]) {
        self.cell(|line, form| {
            if let Form::Json = form {
                return line.extend(json!(String::from_utf8_lossy(text)).to_string().bytes());
            }
            let start = line.len();
            line.extend_from_slice(text);
            keep_as_text(line, start);
            if let Form::Csv = form {
                quote(line, start);
            }
        });
    }

    pub fn number(&mut self, spell: impl FnOnce(&mut Vec<u8>)) {
        self.cell(|line, form| {
            let start = line.len();
            spell(line);
            if let Form::Json = form {
                let text = String::from_utf8_lossy(&line.split_off(start)).into();
                line.extend(present::json_number(text).bytes());
            }
        });
    }

    pub fn end_row(&mut self) -> io::Result<()> {
        match &mut self.form {
            Form::Csv => {
                self.line.push(b'\n');
                self.file.as_mut().map_or(&mut *self.out, |file| file).write_all(&self.line)?;
            }
            Form::Json => [if self.rows > 0 { &b",{"[..] } else { b"{" }, &self.line, b"}"]
                .into_iter()
                .try_for_each(|part| self.out.write_all(part))?,
            Form::Terminal(rows) => {
                rows.truncate(MOST_ALIGNED + 1);
                rows.push(Vec::new());
            }
        }
        self.line.clear();
        (self.cells, self.rows) = (0, self.rows + 1);
        Ok(())
    }

    /// `empty` has each column's number of empty cells, and `files` says how each file was read.
    pub fn finish(self, empty: Map<String, Value>, files: Vec<Value>) -> Result<()> {
        self.file.map(WholeFile::finish).transpose()?;
        match self.form {
            Form::Csv => {}
            Form::Json => write!(self.out, "],")?,
            Form::Terminal(rows) => present::rows(
                self.out,
                rows.into_iter().chain(std::iter::repeat(Vec::new())).take(self.rows + 1),
            )?,
        }
        if self.is_json {
            writeln!(
                self.out,
                r#""rows":{},"empty":{},"files":{}}}"#,
                self.rows,
                Value::from(empty),
                Value::from(files)
            )?;
        }
        Ok(())
    }
}
