//! Types, operations and methods from their names.

use std::fmt;
use std::str::FromStr;

use crate::{DType, Error, Method, Op, Result, Statistic, refuse};

fn listed<T: fmt::Display>(all: &[T]) -> String {
    all.iter().map(T::to_string).collect::<Vec<_>>().join(", ")
}

/// In any letter case, with `-` or `_` between words.
fn named<T: Copy>(all: &[T], name: impl Fn(T) -> &'static str, text: &str) -> Option<T> {
    let find = |text: &str| all.iter().copied().find(|&each| name(each) == text);
    find(text).or_else(|| find(&text.to_ascii_lowercase().replace('-', "_")))
}

impl FromStr for DType {
    type Err = Error;

    /// Takes the short name or NumPy's, in any letter case.
    fn from_str(text: &str) -> Result<DType> {
        named(DType::ALL, DType::name, text)
            .or_else(|| named(DType::ALL, DType::numpy_name, text))
            .ok_or_else(|| {
                Error::Type(format!("unknown type {text:?}; the types are {}", listed(DType::ALL)))
            })
    }
}

impl FromStr for Op {
    type Err = Error;

    /// Takes the name in any letter case, with `-` or `_` between words.
    fn from_str(text: &str) -> Result<Op> {
        match named(Op::ALL, Op::name, text) {
            Some(op) => Ok(op),
            None => refuse!(Invalid, "unknown operation {text:?}; the operations are {}", listed(Op::ALL)),
        }
    }
}

impl FromStr for Method {
    type Err = Error;

    /// Takes the name in any letter case.
    fn from_str(text: &str) -> Result<Method> {
        match named(Method::ALL, Method::name, text) {
            Some(method) => Ok(method),
            None => refuse!(Invalid, "unknown method {text:?}; the methods are {}", listed(Method::ALL)),
        }
    }
}

impl FromStr for Statistic {
    type Err = Error;

    /// Takes the name in any letter case, with `-` or `_` between words.
    fn from_str(text: &str) -> Result<Statistic> {
        named(Statistic::ALL, Statistic::name, text).ok_or_else(|| {
            let reason = named(Op::ALL, Op::name, text).map_or("", |_| ", which has no exact state to merge");
            let all = listed(Statistic::ALL);
            Error::Invalid(format!("groups, tables and partial results have {all}; not {text:?}{reason}"))
        })
    }
}
