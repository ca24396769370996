//! The files of `kernels/formulas`, compiled as Rust.
//!
//! They keep to what C and Rust have in common: `#define` of a number, and functions of `double` whose statements are `let`, a call
//! or `return`. A function is marked as one of three kinds.
//!
//! - `INLINE` is only for other functions to call.
//! - `FORMULA` can also be applied to arrays, element by element.
//! - `FUSED` takes a `Row` first, through which it folds along the row and gives several outputs.

// The text is C's too, so it cannot follow all of Rust's idioms.
#![allow(non_camel_case_types, non_snake_case)]
#![allow(clippy::approx_constant, clippy::eq_op, clippy::needless_return, clippy::too_many_arguments)]

use truesum::driver::{File, kernel_file};

use crate::formula::{Evaluate, Formula};
use crate::primitives::*;

/// The same files for a GPU, in the order that `build.rs` has.
pub const FILES: [File; 5] = [
    kernel_file!("formulas/functions.h"),
    kernel_file!("formulas/arithmetic.h"),
    kernel_file!("formulas/activations.h"),
    kernel_file!("formulas/layers.h"),
    kernel_file!("formulas/optimisers.h"),
];

type double = f64;
type void = ();

macro_rules! entry {
    (INLINE $($rest:tt)*) => {
        None
    };
    (FORMULA $name:ident($($input:ident)*)) => {
        entry!($name, false, row, [$($input)*], output(row, $name($($input),*)))
    };
    (FUSED $name:ident($row:ident $($input:ident)*)) => {
        entry!($name, true, $row, [$($input)*], $name($row, $($input),*))
    };
    ($name:ident, $is_fused:literal, $row:ident, [$($input:ident)*], $call:expr) => {{
        struct Function;
        impl Evaluate for Function {
            const INPUTS: usize = [$(stringify!($input)),*].len();
            const IS_FUSED: bool = $is_fused;

            #[inline(always)]
            fn evaluate($row: Row<'_>, mut next_input: impl FnMut() -> f64) {
                $(let $input = next_input();)*
                $call
            }
        }
        Some(Formula {
            name: stringify!($name),
            inputs: Function::INPUTS,
            is_fused: $is_fused,
            choice: File { name: stringify!($name), text: concat!("#define CHOSEN ", stringify!($name)) },
            trial: Function::trial,
            pass: Function::pass,
        })
    }};
}

macro_rules! formulas {
    ($($(#define $constant:ident $value:literal)* $kind:ident $result:ident $name:ident($($type:ident $input:ident),*) $body:block)*) => {
        $(
            $(const $constant: f64 = $value;)*

            #[inline(always)]
            pub fn $name($($input: $type),*) -> $result $body
        )*

        pub static FORMULAS: &[Option<Formula>] = &[$(entry!($kind $name($($input)*))),*];
    };
}

include!(concat!(env!("OUT_DIR"), "/formulas.rs"));
