//! Uses all of the Rust interface of release 0.1.0 (commit ed326ba), so that a break of it fails to compile.
//! A later release adds lines, and never changes one.

#![allow(clippy::type_complexity, clippy::extra_unused_lifetimes)]

/// Each function or constant has this type.
macro_rules! signatures {
    ($($item:expr => $type:ty;)*) => {
        $(let _: $type = $item;)*
    };
}

macro_rules! implements {
    ($type:ty: $($bounds:tt)*) => {{
        fn check<'a, T: $($bounds)*>() {}
        check::<$type>();
    }};
}

macro_rules! fields {
    ($owner:ident { $($field:ident: $type:ty),* }) => {
        $(let _ = |owner: $owner| -> $type { owner.$field };)*
    };
}

/// A program may cast these to numbers, so they keep their order.
macro_rules! variants {
    ($owner:ident: $($variant:ident)*) => {
        const _: () = {
            let mut number = 0;
            $(assert!($owner::$variant as u32 == number); number += 1;)*
            let _ = number;
        };
    };
}

mod bmode;
mod driver;
mod lattice;
mod md;
mod reductions;
mod soil;
