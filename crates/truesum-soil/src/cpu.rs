//! Steps on the host: the definition. The twin is `kernels/rules.h`.
//!
//! Deposits only lose carbon, so what a colony is offered never rises; and a dormant colony's needs stay as
//! they are. Dormancy is therefore final, and only the other colonies are visited.

use std::ops::{Add, Sub};

use truesum::Result;
use truesum_simd::Level;
use truesum_simd::vectorized;
use truesum_simd::with_default_float_mode;

use crate::World;
use crate::links::Links;
use crate::world::{Change, NARROW_CARBON, Rates, Stepper};

/// Progress is reported after about this many links have been visited.
const LINKS_PER_ADVANCE: usize = 1 << 24;

/// A type that holds a world's amounts of carbon.
pub trait Amount:
    Copy + Ord + Default + Add<Output = Self> + Sub<Output = Self> + Into<i64> + 'static
{
    /// More than the world's carbon.
    const CAP: Self;

    fn of(amount: u64) -> Self;

    /// The product, rounded once to f32 and truncated. Any cap above the world's carbon compares alike.
    fn times(self, rate: f32) -> Self;

    /// The quotient by a number of sharers, given one over that, or zero if there are none.
    fn divided(self, sharers: u32, inverse: f64) -> Self;
}

impl Amount for i32 {
    const CAP: i32 = NARROW_CARBON as i32;

    fn of(amount: u64) -> i32 {
        amount as i32
    }

    #[inline(always)]
    fn times(self, rate: f32) -> i32 {
        let product = rate * self as f32;
        // SAFETY: it is from 0 to 2^30, and the comparison turns any NaN into that too.
        unsafe {
            if product < NARROW_CARBON as f32 { product } else { NARROW_CARBON as f32 }.to_int_unchecked()
        }
    }

    /// With half added, the quotient is at least 1 / (2 sharers) from a whole number, and its two roundings
    /// move it by less than 2^-21 / sharers.
    #[inline(always)]
    fn divided(self, _: u32, inverse: f64) -> i32 {
        // SAFETY: the amount is from 0 to 2^30, and the inverse from 0 to 1.
        unsafe { ((f64::from(self) + 0.5) * inverse).to_int_unchecked() }
    }
}

impl Amount for i64 {
    const CAP: i64 = 1 << 54;

    fn of(amount: u64) -> i64 {
        amount as i64
    }

    #[inline(always)]
    fn times(self, rate: f32) -> i64 {
        ((rate * self as f32) as i64).min(Self::CAP)
    }

    #[inline(always)]
    fn divided(self, sharers: u32, _: f64) -> i64 {
        self.checked_div(sharers.into()).unwrap_or(0)
    }
}

pub struct State<A> {
    level: Level,
    decomposition: f32,
    /// Each colony's rates of respiration and growth.
    rates: Vec<[f32; 2]>,
    /// What each needs in this step to breathe, and to grow as well.
    needs: Vec<[A; 2]>,
    links: Links,
    colonies: Vec<A>,
    deposits: Vec<A>,
    shares: Vec<A>,
    inverses: Vec<f64>,
    /// The colonies that are not dormant, and how many links they have.
    awake: Vec<u32>,
    awake_links: usize,
}

impl<A: Amount> State<A> {
    pub fn new(level: Level, world: &World, links: Links) -> State<A> {
        let [colonies, deposits] = [&world.colonies, &world.deposits]
            .map(|agents| agents.carbon.iter().map(|&carbon| A::of(carbon)).collect::<Vec<_>>());
        let inverses = links
            .sharers
            .iter()
            .map(|&sharers| if sharers == 0 { 0.0 } else { 1.0 / f64::from(sharers) })
            .collect();
        let (awake, awake_links, shares) =
            ((0..colonies.len() as u32).collect(), links.deposits.len(), vec![A::default(); deposits.len()]);
        let rates = Rates::of(&world.parameters);
        let rates_of = |colony: usize| {
            let [breath, growth] = world.colonies.rates.get(colony).copied().unwrap_or_default();
            [breath.unwrap_or(rates.respiration), growth.unwrap_or(rates.growth)]
        };
        State {
            level,
            decomposition: rates.decomposition,
            rates: (0..colonies.len()).map(rates_of).collect(),
            needs: vec![[A::default(); 2]; colonies.len()],
            links,
            colonies,
            deposits,
            shares,
            inverses,
            awake,
            awake_links,
        }
    }

    #[inline(always)]
    fn step(&mut self) -> Change {
        let State {
            decomposition,
            rates,
            needs,
            links,
            colonies,
            deposits,
            shares,
            inverses,
            awake,
            awake_links,
            ..
        } = self;
        let own = |colony: u32| {
            &links.deposits
                [links.starts[colony as usize] as usize..links.starts[colony as usize + 1] as usize]
        };
        let share =
            |carbon: A, sharers, inverse| carbon.times(*decomposition).min(carbon).divided(sharers, inverse);
        // One share found alone costs about as much as eight in vectors.
        if 8 * *awake_links < deposits.len() {
            for at in awake.iter().flat_map(|&colony| own(colony)).map(|&deposit| deposit as usize) {
                shares[at] = share(deposits[at], links.sharers[at], inverses[at]);
            }
        } else {
            for (((to, &carbon), &sharers), &inverse) in
                shares.iter_mut().zip(&*deposits).zip(&links.sharers).zip(&*inverses)
            {
                *to = share(carbon, sharers, inverse);
            }
        }

        // Found beforehand, these do not hold up the draws after each mispredicted end of a colony's links.
        let needs_of = |carbon: A, [respiration, growth]: [f32; 2]| {
            let breath = carbon.times(respiration);
            [breath, breath + carbon.times(growth).min(A::CAP - breath)]
        };
        if 4 * awake.len() < colonies.len() {
            for at in awake.iter().map(|&colony| colony as usize) {
                needs[at] = needs_of(colonies[at], rates[at]);
            }
        } else {
            for ((to, &carbon), &rates) in needs.iter_mut().zip(&*colonies).zip(&*rates) {
                *to = needs_of(carbon, rates);
            }
        }

        let shares = &shares[..];
        let (mut released, mut gained, mut still_awake, deposits) =
            (A::default(), A::default(), 0, &mut deposits[..shares.len()]);
        for at in 0..awake.len() {
            let (own, carbon) = (own(awake[at]), &mut colonies[awake[at] as usize]);
            let [breath, needed] = needs[awake[at] as usize];
            // It draws before it knows that the offer is enough, and gives it all back the one time that it
            // is not.
            let mut lacking = needed;
            for &deposit in own {
                let (share, left) = (shares[deposit as usize], &mut deposits[deposit as usize]);
                if lacking <= share {
                    (*left, lacking) = (*left - lacking, A::default());
                    break;
                }
                (*left, lacking) = (*left - share, lacking - share);
            }
            if needed - lacking < breath {
                own.iter().for_each(|&deposit| {
                    deposits[deposit as usize] = deposits[deposit as usize] + shares[deposit as usize]
                });
                *awake_links -= own.len();
                continue;
            }
            let growth = needed - lacking - breath;
            (*carbon, released, gained) = (*carbon + growth, released + breath, gained + growth);
            awake[still_awake] = awake[at];
            still_awake += 1;
        }
        let fallen = awake.len() - still_awake;
        awake.truncate(still_awake);
        [released.into() as u64, gained.into() as u64, fallen as u64]
    }
}

impl<A: Amount> Stepper for State<A> {
    fn advance(&mut self, most: u64, record: &mut dyn FnMut(Change)) -> Result<()> {
        let steps = most.min((LINKS_PER_ADVANCE / (self.awake_links + self.awake.len() + 64)).max(1) as u64);
        with_default_float_mode(|| {
            vectorized!(
                self.level,
                for _ in 0..steps {
                    let change = self.step();
                    record(change);
                    if change[0] == 0 {
                        break;
                    }
                }
            )
        });
        Ok(())
    }

    fn agents(&self) -> Result<(Vec<u64>, Vec<bool>, Vec<u64>)> {
        let [colonies, deposits] = [&self.colonies, &self.deposits]
            .map(|amounts| amounts.iter().map(|&amount| amount.into() as u64).collect());
        let mut dormant = vec![true; self.colonies.len()];
        self.awake.iter().for_each(|&colony| dormant[colony as usize] = false);
        Ok((colonies, dormant, deposits))
    }
}
