//! Brings boards to a device as dense f32, as many at a time as it can take, and joins the results.

use std::ops::Range;

use truesum::driver::{Api, Buffer};
use truesum::{Array, DType, Device, Result, View, refuse};

use crate::Model;
use crate::kernels::{BYTES_PER_BOARD, tiles};

/// Dense f32 of shape (board, row, column), from the start of their memory.
pub enum Boards<'a> {
    Borrowed(View<'a>),
    Owned(Array),
}

impl<'a> Boards<'a> {
    pub fn on(device: &Device, view: &View<'a>) -> Result<Boards<'a>> {
        let is_in_place = match view.as_buffer() {
            Some((buffer, offset)) => {
                let is_whole =
                    offset == 0 && buffer.misalignment() % 4 == 0 && buffer.len() == 4 * view.len();
                is_whole && Some(buffer.gpu()) == device.gpu() && view.is_dense()
            }
            None => {
                device.gpu().is_none()
                    && view.as_bytes().is_some_and(|bytes| bytes.as_ptr().cast::<f32>().is_aligned())
            }
        };
        Ok(match is_in_place && view.dtype() == DType::F32 {
            true => Boards::Borrowed(view.clone()),
            false => Boards::Owned(view.cast(DType::F32, device)?),
        })
    }

    pub fn view(&self) -> View<'_> {
        match self {
            Boards::Borrowed(view) => view.clone(),
            Boards::Owned(array) => array.view(),
        }
    }
}

pub fn cells_of<'a>(boards: &View<'a>) -> &'a [f32] {
    bytemuck::cast_slice(boards.as_bytes().expect("the boards are dense and on the host"))
}

pub fn buffer_of<'a>(boards: &View<'a>) -> &'a Buffer {
    boards.as_buffer().expect("the boards are on the device").0
}

impl Model {
    /// One board or a batch, as a batch.
    pub(crate) fn batch<'a>(&self, boards: &View<'a>) -> Result<View<'a>> {
        if !boards.shape().ends_with(&self.shape()) || boards.shape().len() > 3 {
            refuse!(
                Invalid,
                "the shape {:?} is not that of a board of {} x {}, or of a batch of them",
                boards.shape(),
                self.rows,
                self.columns
            );
        } else if boards.dtype().is_complex() {
            refuse!(Type, "a board is real, not {}", boards.dtype());
        }
        Ok(boards.with_rank(3))
    }

    /// The boards that go to a device together.
    pub(crate) fn runs(
        &self,
        device: &Device,
        boards: usize,
    ) -> Result<impl Iterator<Item = Range<usize>> + use<>> {
        let most = device.gpu().map_or(usize::MAX, |gpu| {
            let (limits, bytes) = (gpu.limits(), (4 * self.cells()).max(BYTES_PER_BOARD));
            let binding =
                if gpu.info().api == Api::WebGpu { limits.binding_bytes } else { limits.buffer_bytes };
            (binding as usize / bytes).min(limits.groups / tiles(self))
        });
        if most == 0 {
            refuse!(
                Unsupported,
                "a board of {} x {} is past the limits of {device}; use cpu",
                self.rows,
                self.columns
            );
        }
        Ok((0..boards).step_by(most).map(move |first| first..boards.min(first.saturating_add(most))))
    }

    /// Names the first cell that is not finite. The caller knows that there is one, or that a term
    /// overflowed.
    pub(crate) fn not_finite(&self, boards: &View<'_>, first_board: usize) -> truesum::Error {
        let message = boards.to_device(&Device::CPU).map(|host| {
            let cells = cells_of(&host.view());
            let at = cells
                .iter()
                .position(|x| !x.is_finite())
                .or_else(|| (0..cells.len()).max_by(|&a, &b| cells[a].abs().total_cmp(&cells[b].abs())))
                .unwrap_or(0);
            format!(
                "board {} is {:?} at {}; cells are from 0 to 1",
                first_board + at / self.cells(),
                cells[at],
                self.place(at % self.cells())
            )
        });
        message.map_or_else(|error| error, truesum::Error::Invalid)
    }
}

/// The runs' f32 results as one array on `home`.
pub fn joined(mut parts: Vec<Array>, shape: &[usize], home: &Device) -> Result<Array> {
    if parts.len() == 1 {
        return parts.remove(0).into_shape(shape)?.into_device(home);
    }
    let mut whole = Array::allocate(DType::F32, shape, &Device::CPU)?;
    let mut room = whole.elements_mut::<f32>();
    for part in parts {
        let part = part.into_device(&Device::CPU)?;
        room.split_off_mut(..part.len())
            .expect("the runs make up the whole")
            .copy_from_slice(part.as_slice()?);
    }
    whole.into_device(home)
}
