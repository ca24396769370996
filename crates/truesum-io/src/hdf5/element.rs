//! HDF5's types that are numbers.

use hdf5_reader::{ByteOrder, Dataset, Datatype};
use truesum::DType;

use crate::convert::complex_of;
use crate::{Cause, reject};

/// How a dataset's elements are stored: one number, or a real and an imaginary part at these offsets.
pub(super) struct Element {
    pub part: DType,
    pub big_endian: bool,
    pub size: usize,
    pub offsets: Vec<usize>,
}

impl Element {
    pub fn of(datatype: &Datatype) -> Option<Element> {
        let number = |size: u8, order: &ByteOrder, is: &dyn Fn(DType) -> bool| {
            let part =
                DType::ALL.iter().copied().find(|&dtype| dtype.size() == usize::from(size) && is(dtype))?;
            Some(Element {
                part,
                big_endian: *order == ByteOrder::BigEndian,
                size: size.into(),
                offsets: vec![0],
            })
        };
        match datatype {
            Datatype::FixedPoint { size, signed, byte_order } => {
                number(*size, byte_order, &|dtype| dtype.is_integer() && dtype.is_signed_integer() == *signed)
            }
            Datatype::FloatingPoint { size, byte_order } => number(*size, byte_order, &DType::is_float),
            Datatype::Enum { base, members }
                if members.iter().map(|member| &member.name).eq(["FALSE", "TRUE"]) =>
            {
                Element::of(base)
                    .filter(|base| base.size == 1)
                    .map(|base| Element { part: DType::Bool, ..base })
            }
            Datatype::Compound { size, fields }
                if fields.len() == 2 && fields[0].datatype == fields[1].datatype =>
            {
                let base = Element::of(&fields[0].datatype).filter(Element::is_real)?;
                let offset = |name: &str| {
                    Some(
                        fields.iter().find(|field| field.name.eq_ignore_ascii_case(name))?.byte_offset
                            as usize,
                    )
                };
                let names = [["r", "i"], ["re", "im"], ["real", "imag"], ["i", "q"]];
                let offsets =
                    names.iter().find_map(|[real, imaginary]| Some([offset(real)?, offset(imaginary)?]))?;
                let is_packed =
                    *size as usize == 2 * base.size && [[0, base.size], [base.size, 0]].contains(&offsets);
                is_packed.then(|| Element { size: 2 * base.size, offsets: offsets.into(), ..base })
            }
            _ => None,
        }
    }

    /// The same, once the type's own message has shown which kind of number each part is.
    pub fn of_dataset(dataset: &Dataset) -> Result<Element, Cause> {
        let (element, message) =
            (Element::of(dataset.dtype()).expect("only numbers are chosen"), dataset.raw_datatype()?);
        let mut alike = [element.part].into_iter().chain((element.part == DType::F16).then_some(DType::BF16));
        match alike.find(|&part| element.is_stored_as(part, &message)) {
            Some(part) => Ok(Element { part, ..element }),
            None => reject!(
                "its numbers leave some of their bits unused, or are an unusual float; save them in a standard type"
            ),
        }
    }

    pub fn is_real(&self) -> bool {
        self.offsets.len() == 1 && self.part != DType::Bool
    }

    pub fn dtype(&self) -> DType {
        if self.offsets.len() == 2 { complex_of(self.part) } else { self.part }
    }

    /// The library tells numbers by their size alone. In the type's own message, each part has its size, the
    /// offset and the count of its bits, and for a float the place and the length of its exponent.
    fn is_stored_as(&self, part: DType, message: &[u8]) -> bool {
        let size = part.size() as u8;
        let exponents =
            [(DType::F16, [10, 5]), (DType::BF16, [7, 8]), (DType::F32, [23, 8]), (DType::F64, [52, 11])];
        let mut expected = vec![size, 0, 0, 0, 0, 0, 8 * size, 0];
        expected
            .extend(exponents.iter().filter(|(float, _)| *float == part).flat_map(|(_, exponent)| exponent));
        message.windows(expected.len()).filter(|bytes| *bytes == expected).count() >= self.offsets.len()
    }

    /// Whether the stored bytes are elements of [`dtype`](Self::dtype).
    pub fn is_plain(&self) -> bool {
        self.dtype().part() == self.part
            && self.offsets[0] == 0
            && self.offsets.last() == Some(&(self.size - self.part.size()))
    }
}
