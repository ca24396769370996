//! How `dot` and `average` line their two arrays up. A reduction's mask only broadcasts, so the masks of those
//! arrays must first be lined up in the same way.

use truesum::{Op, View, workload};

/// Two views that broadcast to what the operation pairs. What the reduction will refuse is left as it is.
pub fn paired<'a>(op: Op, [a, b]: [View<'a>; 2], axes: Option<&[isize]>) -> [View<'a>; 2] {
    let rank = a.shape().len().max(b.shape().len());
    let resolved = |axis: isize, rank: usize| {
        Some(if axis < 0 { rank.checked_add_signed(axis)? } else { axis as usize })
            .filter(|&axis| axis < rank)
    };
    let lined_up = || match (op, axes?) {
        // Each array has the axis as its own.
        (Op::Dot, &[axis]) => {
            let moved = |view: &View<'a>| {
                spread(view, rank, &[resolved(axis, view.shape().len())?], &[resolved(axis, rank)?])
            };
            Some([moved(&a)?, moved(&b)?])
        }
        // Weights may have just the reduced axes.
        (Op::Average, axes) if a.shape() != b.shape() && a.shape().len() == rank => {
            let targets: Vec<_> = axes.iter().map(|&axis| resolved(axis, rank)).collect::<Option<_>>()?;
            targets.iter().map(|&axis| &a.shape()[axis]).eq(b.shape()).then_some(())?;
            Some([a.clone(), spread(&b, rank, &Vec::from_iter(0..targets.len()), &targets)?])
        }
        _ => None,
    };
    lined_up().unwrap_or([a, b])
}

/// The view with `rank` axes: its axes `own` at `targets`, and the others in order around them.
fn spread<'a>(view: &View<'a>, rank: usize, own: &[usize], targets: &[usize]) -> Option<View<'a>> {
    let own: Vec<_> = own.iter().map(|axis| axis + rank - view.shape().len()).collect();
    let mut others = (0..rank).filter(|axis| !own.contains(axis));
    let (mut view, mut unplaced) = (workload::with_rank(view, rank), Vec::from_iter(0..rank));
    for place in 0..rank {
        let axis =
            targets.iter().position(|&target| target == place).map(|at| own[at]).or_else(|| others.next())?;
        let at = unplaced.iter().position(|&other| other == axis)?;
        unplaced.remove(at);
        view = view.move_axis(place + at, place).ok()?;
    }
    Some(view)
}

/// The shape that two views broadcast to, if they do.
pub fn broadcast_shape(views: &[View<'_>; 2]) -> Vec<usize> {
    let rank = views[0].shape().len().max(views[1].shape().len());
    let [a, b] = views.each_ref().map(|view| workload::with_rank(view, rank));
    a.shape().iter().zip(b.shape()).map(|(&a, &b)| if a == 1 { b } else { a }).collect()
}
