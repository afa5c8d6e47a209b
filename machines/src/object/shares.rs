//! Adds up a dispute that stands for several chargebacks of one payment.

use std::sync::Arc;

use crate::{Amount, Currency, Doubt, Image, Share, kind::Dispute, lifecycle::DisputeState};

/// Far more than a payment has.
const MAX_SHARES: usize = 100;

/// The latest word on each share.
#[derive(Clone, Default)]
pub(super) struct Shares(Vec<Arc<Known>>);

struct Known {
    share: Share,
    state: DisputeState,
    amount: Option<Amount>,
    currency: Option<Currency>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    /// All that the chargebacks took.
    pub taken: Amount,
    /// The part of it that has not come back.
    pub held: Amount,
    /// The part of that which is no longer open.
    pub lost: Amount,
}

impl Shares {
    /// False if there are too many.
    pub fn note(&mut self, share: &Share, image: &Image) -> bool {
        let Some(state) = image.claim.and_then(|claim| claim.typed()) else { return true };
        let earlier = self.0.extract_if(.., |known| known.share == *share).next();
        let has_room = self.0.len() < MAX_SHARES;
        if has_room {
            let amount = image.values.get(Dispute::AMOUNT).copied().or(earlier.and_then(|known| known.amount));
            self.0.push(Arc::new(Known {
                share: share.clone(),
                state,
                amount,
                currency: image.values.currency().cloned(),
            }));
        }
        has_room
    }

    /// Why several shares cannot be added up.
    pub fn doubt(&self) -> Option<Doubt> {
        let mut currencies = self.0.iter().filter_map(|known| known.currency.as_ref());
        let first = currencies.next();
        if currencies.any(|other| Some(other) != first) {
            return Some(Doubt::MixedCurrencies);
        }
        (self.0.len() > 1 && self.0.iter().any(|known| known.amount.is_none())).then_some(Doubt::UnknownAmount)
    }

    /// `None` if it is unknown.
    pub fn tally(&self) -> Option<Tally> {
        if self.doubt().is_some() {
            return None;
        }
        let returned = self.returned()?;
        let taken = sum(self.chargebacks())?.max(returned);
        let held = taken - returned;
        let open = sum(self.chargebacks().filter(|known| known.stands() && known.state != DisputeState::Lost))?;
        let [taken, held, lost] = [taken, held, (held - open).max(0)].map(|amount| amount.try_into().ok());
        Some(Tally { taken: taken?, held: held?, lost: lost? })
    }

    /// What the chargebacks hold together. `None` unless several stand, and can be added up.
    pub fn held_by_several(&self) -> Option<Amount> {
        self.chargebacks().filter(|known| known.stands()).nth(1)?;
        Some(self.tally()?.held)
    }

    /// A reversal does not name its chargeback. That may be marked as reversed too, and the money came back once.
    fn returned(&self) -> Option<i128> {
        let reversals = || self.0.iter().filter(|known| matches!(known.share, Share::Reversal(_)));
        let mut marked = Vec::from_iter(self.chargebacks().filter(|known| !known.stands()));
        for reversal in reversals() {
            let is_same = |known: &&Arc<Known>| known.amount == reversal.amount;
            let is_partial = !self.chargebacks().any(|known| is_same(&known));
            let own = marked.iter().position(|known| is_same(known) || is_partial && known.amount > reversal.amount);
            if let Some(own) = own {
                marked.remove(own);
            }
        }
        sum(reversals().chain(marked))
    }

    fn chargebacks(&self) -> impl Iterator<Item = &Arc<Known>> {
        self.0.iter().filter(|known| matches!(known.share, Share::Chargeback(_)))
    }
}

fn sum<'a>(shares: impl Iterator<Item = &'a Arc<Known>>) -> Option<i128> {
    shares.map(|known| known.amount.map(i128::from)).sum()
}

impl Known {
    fn stands(&self) -> bool {
        !matches!(self.state, DisputeState::Won | DisputeState::Closed)
    }
}
